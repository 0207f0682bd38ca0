"""`python -m alongside.grading`, which grades the samples beside this file if it is given none."""

from pathlib import Path

from alongside.grading.__main__ import main

if __name__ == "__main__":
    here = Path(__file__).parent
    main(trusted_samples=[here / "ordinary.jsonl"], hostile_samples=[here / "hostile.jsonl"])

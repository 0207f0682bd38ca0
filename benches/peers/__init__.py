"""Times Alongside and its peers on the same work, in the same run. `scripts/bench` runs it.

`work/` says what is compared, `contest` takes the figures, and `report` and `chart` publish them.
"""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

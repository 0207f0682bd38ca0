"""`python -m alongside.grading`. Only the command line is kept stable, and not `main`."""

from alongside.grading._command import main

__all__ = ["main"]

if __name__ == "__main__":
    main()

"""`python -m alongside.grading`."""

from alongside.grading._command import main

if __name__ == "__main__":
    main()

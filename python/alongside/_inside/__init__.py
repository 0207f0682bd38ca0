"""What runs inside a Python guest's sandbox. It may use only the standard library."""

"""The controller's side of a Python guest: loading it, and the values that cross to it and back."""

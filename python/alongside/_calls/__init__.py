"""Components, their objects and methods, and the values that calls take and give."""

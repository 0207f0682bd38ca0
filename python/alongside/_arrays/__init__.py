"""Arrays on devices, their meshes and shardings, and conversions from and to NumPy."""

"""Step 2: each image at any resolution, and the points at which several are compared."""

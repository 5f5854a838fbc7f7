"""Step 2: fit the classes to a sample."""

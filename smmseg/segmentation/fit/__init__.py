"""Step 3: fit the classes to a sample."""

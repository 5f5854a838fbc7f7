"""Step 4: give every pixel one of the fitted classes, and describe the result."""

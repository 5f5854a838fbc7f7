"""Step 1: mask what is not scene, clean the values, and place each image in physical space."""

"""Step 4: fit the motion of all the images at once, from coarse to fine."""

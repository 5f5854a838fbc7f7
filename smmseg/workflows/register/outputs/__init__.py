"""Step 3: write transforms.json, the registered images, and the pictures to judge them by."""

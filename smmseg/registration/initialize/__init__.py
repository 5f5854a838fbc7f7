"""Step 3: bring pairs roughly into register, and link them into one ensemble."""

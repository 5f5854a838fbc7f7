"""Step 2: measure the blur, the shading and the noise law, on a few thousand points."""

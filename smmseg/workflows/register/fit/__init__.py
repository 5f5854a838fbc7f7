"""Step 2: register views of the files, and carry the result back to the files' own points."""

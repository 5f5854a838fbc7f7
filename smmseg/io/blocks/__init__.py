"""Read and write an image a box at a time, so that it need not fit in memory."""

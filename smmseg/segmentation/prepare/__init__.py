"""Step 1: choose the pixels, standardise them, sample them and measure their noise."""

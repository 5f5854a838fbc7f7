"""Step 1: which images make an ensemble, and where each lies before the fit."""

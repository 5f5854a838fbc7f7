"""What is particular to MR scans of the brain."""

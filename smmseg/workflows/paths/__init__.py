"""Which files a job reads, what its outputs are called, and what it must not replace."""

"""Many jobs of any kind, on all cores or on a cluster, with a summary of them all."""

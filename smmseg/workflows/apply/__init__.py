"""`smmseg apply`, from paths to files."""

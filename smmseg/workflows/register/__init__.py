"""`smmseg register`, from paths to files."""

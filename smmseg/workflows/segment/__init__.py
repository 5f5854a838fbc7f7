"""`smmseg segment`, from paths to files."""

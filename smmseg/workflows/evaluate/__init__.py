"""`smmseg evaluate`, from paths to scores."""

"""The named configs. This folder is installed as `smmseg.configs`."""

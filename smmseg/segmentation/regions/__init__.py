"""Optionally, merge the class map into object-like regions."""

"""Whether a module is valid."""

"""Whether a model is valid."""

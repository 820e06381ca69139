"""A first draft of a native program, from its field types."""

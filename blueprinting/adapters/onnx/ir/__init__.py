"""Models as protos, bytes, files and text."""

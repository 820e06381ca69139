"""A small C-like language as a syntax tree, and source-level passes over it."""

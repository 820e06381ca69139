"""Digest-addressed IR values, and their files."""

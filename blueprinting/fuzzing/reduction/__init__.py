"""Simpler versions of a native program."""

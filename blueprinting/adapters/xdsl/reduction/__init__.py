"""Simpler versions of a module that fails."""

"""Simpler versions of a model that fails."""

"""Variations of valid native programs, and corruptions of a pass's output."""

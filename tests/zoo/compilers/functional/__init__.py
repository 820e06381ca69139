"""A middle end for a strict functional language."""

"""Modules as bytes and as text, and the dialects in them."""

"""Typed, frozen IR values: their declaration, verification and encodings."""

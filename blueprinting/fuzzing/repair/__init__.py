"""Changing a draft until the rules of its IR accept it."""

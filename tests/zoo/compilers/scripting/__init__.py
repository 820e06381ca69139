"""A compiler of a small scripting language, with textbook passes on its syntax tree."""

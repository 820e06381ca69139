"""A teaching compiler of quadruples, with textbook dataflow passes."""

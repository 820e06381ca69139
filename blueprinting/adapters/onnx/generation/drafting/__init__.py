"""What recipes build with: a graph in the making, its values, and its style."""

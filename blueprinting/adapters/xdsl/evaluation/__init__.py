"""What a module computes."""

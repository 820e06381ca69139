"""Making, varying and reducing models."""

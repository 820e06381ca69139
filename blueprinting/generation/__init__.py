"""Making, varying and reducing valid IR from its schema alone."""

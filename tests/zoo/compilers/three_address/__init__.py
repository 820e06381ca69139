"""A middle end for classic three-address code."""

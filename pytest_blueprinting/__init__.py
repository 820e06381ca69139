"""The gate: `pytest --bp-replay`."""

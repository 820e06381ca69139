"""The gate: from a project and its settings to a report on each pass. Start at `engine.py`."""

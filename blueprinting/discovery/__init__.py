"""What a project holds: its pass modules, its conftest files and its settings."""

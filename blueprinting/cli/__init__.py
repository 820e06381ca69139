"""The `blueprinting` command. Each built-in command is a module with `declare` and `run`."""

"""The bytecode of a register machine, and back-end passes over it."""

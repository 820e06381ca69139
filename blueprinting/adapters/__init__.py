"""How the manager and the gate reach an IR, native or foreign."""

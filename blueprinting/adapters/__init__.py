"""Other people's IRs: the class that users subclass, and the adapters that ship with us."""

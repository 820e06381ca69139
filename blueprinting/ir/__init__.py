"""How a transaction reaches any IR: adapters, their look-up, snapshots and hooks."""

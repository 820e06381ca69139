"""Passes, their contracts, and the transaction that runs them."""

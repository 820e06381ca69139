"""Made-up models: random, mutated and large."""

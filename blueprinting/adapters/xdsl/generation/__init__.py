"""Made-up modules: random, mutated and large."""

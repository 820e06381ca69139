"""Running models, and telling a wrong result from rounding and undefined behaviour."""

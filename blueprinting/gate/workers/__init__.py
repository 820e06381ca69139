"""Running passes where they can do no harm."""

"""Making inputs for a pass, and steering them by coverage."""

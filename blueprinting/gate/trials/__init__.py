"""Running the pass under test on one input, and explaining a failure."""

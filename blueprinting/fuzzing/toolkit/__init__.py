"""What the generators and reducers of all IRs are built from."""

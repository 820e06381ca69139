"""What the gate concludes, as plain data, and the rules that turn it into test outcomes."""

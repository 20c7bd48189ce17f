"""What every run has: its curves, the comparison with the host, and the report's frame."""

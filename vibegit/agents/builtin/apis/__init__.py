"""The wire formats, one in each file."""

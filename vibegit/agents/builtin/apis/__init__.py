"""The model APIs, one in each file."""

"""Working out a project's set-up, validation and lock commands from its files."""

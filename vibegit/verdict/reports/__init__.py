"""What the modules in `runners/` share: hooks and shims that get a report, and readers for it."""

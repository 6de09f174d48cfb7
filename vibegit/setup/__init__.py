"""`vibe init`, `doctor`, `demo` and `clean`."""

"""`vibe check`: validates and reviews commits, with no task."""

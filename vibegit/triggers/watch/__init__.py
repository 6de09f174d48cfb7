"""`vibe watch`: does by polling what events do in a job."""

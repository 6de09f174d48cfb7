"""Agent programs that the user has installed. `registry` lists them."""

"""One module for each kind of step, and their parts."""

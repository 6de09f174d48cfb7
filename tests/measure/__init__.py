"""Commands that measure the checks, for the figures in the docs."""

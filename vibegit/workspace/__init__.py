"""Worktrees with the project set up in them, and what may be kept of a change made there."""

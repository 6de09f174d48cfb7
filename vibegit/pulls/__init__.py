"""Keeps a task, its issue and its pull request in step, on any forge."""

"""Judges a change by running checks on trees. It knows no task and no model, and returns data."""

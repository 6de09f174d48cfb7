"""Performs a flow: the runner, its steps, agent calls, workspaces and checks."""

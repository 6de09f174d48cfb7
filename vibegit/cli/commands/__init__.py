"""One module for each command, named for it. Its docstring is the help, and `command` is what runs.

What takes time to load is imported inside the functions, so that `vibe --help` stays quick.
"""

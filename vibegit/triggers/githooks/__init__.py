"""Git hooks: installing them, and what each does when it fires."""

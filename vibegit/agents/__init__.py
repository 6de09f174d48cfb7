"""Roles, their prompts and answers, and the providers that run them."""

"""Runs `vibe` in a process of its own, forked from one that has already paid for the imports."""

import os
import sys
from importlib import import_module
from pkgutil import walk_packages

from vibegit.cli.main import main
from vibegit.models import Frozen

_PACKAGES = ("cli.commands", "check", "engine", "pulls", "setup", "tasks", "triggers", "forges.github")

for package in _PACKAGES:
    path = import_module(f"vibegit.{package}").__path__
    for found in walk_packages(path, f"vibegit.{package}."):
        import_module(found.name)
for name in ("vibegit.cli.session", "vibegit.agents.command", "vibegit.detect", "pathspec", "httpcore"):
    import_module(name)


def _build(model):
    for subclass in model.__subclasses__():
        subclass.model_rebuild(raise_errors=False)
        _build(subclass)


_build(Frozen)


def run(arguments, cwd, env, streams):
    os.setsid()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    for number, path in enumerate(streams):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND if number else os.O_RDONLY), number)
    sys.stdin, sys.stdout, sys.stderr = (os.fdopen(n, mode, closefd=False) for n, mode in enumerate("rww"))
    sys.argv = ["vibe", *arguments]
    main()

"""Runs `vibe` in a process of its own, forked from one that has already paid for the imports."""

import gc
import os
import sys
from importlib import import_module
from pkgutil import walk_packages

import vibegit
from vibegit.cli.main import main
from vibegit.flow import paths
from vibegit.models import Frozen

_NOT_LOADED = ("vibegit.__main__", "vibegit.cli.dashboard.", "vibegit.data.")
_LIBRARIES = ("encodings.utf_8_sig", "httpcore", "importlib.readers", "importlib.resources.readers")

gc.disable()
for found in walk_packages(vibegit.__path__, "vibegit."):
    if not found.name.startswith(_NOT_LOADED):
        import_module(found.name)
for name in _LIBRARIES:
    import_module(name)


def _build(model):
    for subclass in model.__subclasses__():
        subclass.model_rebuild(raise_errors=False)
        _build(subclass)


_build(Frozen)
# These fill the cache of `re`, which every run would otherwise do again.
paths.protected(())
paths.sensitive()
gc.freeze()  # or a collection in the child would copy every page
gc.enable()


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

"""Passes the hook on to the commands of tox 4, which drops variables. The names of report.py are in scope."""

# mypy: ignore-errors
import os


def install(module):
    original = module.ExecuteRequest.__init__

    def __init__(self, *arguments, **keywords):
        original(self, *arguments, **keywords)
        add_hook(self)

    module.ExecuteRequest.__init__ = __init__


@quietly
def add_hook(request):
    if not under_way and request.run_id.startswith("commands["):
        entries = filter(None, [FOLDER, request.env.get("PYTHONPATH")])
        request.env = dict(request.env, PYTHONPATH=os.pathsep.join(entries))

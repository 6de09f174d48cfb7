"""Starts watcher.py, and steps aside. Every Python that a command starts runs this, even Python 2."""

# mypy: ignore-errors
import os
import sys

FOLDER = os.path.dirname(os.path.abspath(__file__))
LOADER = """
def load(name, namespace):
    namespace["__name__"] = "vibegit_hook"
    with open(FOLDER + "/" + name, "rb") as file:
        exec(compile(file.read(), "<vibegit " + name + ">", "exec"), namespace)
    return namespace

load("watcher.py", {"FOLDER": FOLDER, "load": load})
"""
"""The hooks are no modules, which tests would see in sys.modules, and have no paths, which coverage would count."""

sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != FOLDER]
sys.path_importer_cache.pop(FOLDER, None)
if sys.version_info >= (3, 6):
    try:
        exec(LOADER, {"FOLDER": FOLDER})
    except Exception:
        pass  # no report is better than a broken command

# The project's or the system's own file takes this one's place. If there is none, `site` drops the error.
this_module = sys.modules.pop("sitecustomize")
__import__("sitecustomize")

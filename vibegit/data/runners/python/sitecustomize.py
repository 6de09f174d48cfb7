"""Waits for a test runner to be imported, and then loads the hook for it.

Every Python that a command starts runs this file, so it imports nothing new, and Python 2 can parse it.
"""

# mypy: ignore-errors
import os
import sys

FOLDER = os.path.dirname(os.path.abspath(__file__))
HOOKS = {
    "_pytest.config": "pytest_hook.py",
    "unittest.suite": "unittest_hook.py",
    "tox.execute.request": "tox_hook.py",
}


class Watcher:
    """A finder that leaves the finding to the others."""

    def __init__(self):
        self.shared = {"FOLDER": FOLDER, "WATCHER": self, "START": (os.getcwd(), dict(os.environ))}

    def find_spec(self, name, path=None, target=None):
        if name not in HOOKS or self not in sys.meta_path:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if getattr(spec.loader, "name", None) == name:  # the loader serves this module alone
                    self.follow(spec.loader, HOOKS[name])
                return spec
        return None

    def follow(self, loader, hook):
        def exec_module(module):
            del loader.exec_module
            loader.exec_module(module)
            try:
                if "Report" not in self.shared:
                    self.load("report.py", self.shared)
                self.load(hook, dict(self.shared))["install"](module)
            except Exception:
                pass  # no report is better than a broken command

        loader.exec_module = exec_module

    def load(self, name, namespace):
        """Not as a module, which tests would see in sys.modules, and fake file systems would patch."""
        path = os.path.join(FOLDER, name)
        namespace["__name__"] = "vibegit_hook"
        with open(path, "rb") as file:
            exec(compile(file.read(), path, "exec"), namespace)
        return namespace


sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != FOLDER]
sys.path_importer_cache.pop(FOLDER, None)
if sys.version_info >= (3, 6):
    try:
        sys.meta_path.insert(0, Watcher())
    except OSError:
        pass  # the working directory is gone

# The project's or the system's own file takes this one's place. If there is none, `site` drops the error.
this_module = sys.modules.pop("sitecustomize")
__import__("sitecustomize")

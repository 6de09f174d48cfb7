"""Waits for a test runner to be imported, and then loads the hook for it. It imports nothing new."""

# mypy: ignore-errors
import os
import sys

HOOKS = {
    "_pytest.config": "pytest_hook.py",
    "unittest.suite": "unittest_hook.py",
    "tox.execute.request": "tox_hook.py",
}
IN_A_TEST = (
    "VIBE_IN_TEST",
    "CTEST_INTERACTIVE_DEBUG_MODE",
    "DASHBOARD_TEST_FROM_CTEST",
    "NODE_TEST_CONTEXT",
    "JEST_WORKER_ID",
    "VITEST",
)
"""Other runners set these for their tests."""
PARENT = "VIBE_PYTHON_PARENT"
"""The id of a process that imported unittest. Its test modules may copy the environment before it is cleaned."""


class Watcher:
    """A finder that leaves the finding to the others."""

    def __init__(self):
        self.shared = {
            "FOLDER": FOLDER,
            "PARENT": PARENT,
            "WATCHER": self,
            "START": (os.getcwd(), dict(os.environ)),
        }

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
                    load("report.py", self.shared)
                load(hook, dict(self.shared))["install"](module)
            except Exception:
                pass  # no report is better than a broken command

        loader.exec_module = exec_module


def is_started_by_a_test():
    if any(name in os.environ for name in IN_A_TEST):
        return True
    return PARENT in os.environ and os.path.exists(os.path.join(FOLDER, "running-" + os.environ[PARENT]))


if not is_started_by_a_test():
    sys.meta_path.insert(0, Watcher())

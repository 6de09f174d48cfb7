"""What the hooks share: the report of one invocation of a runner, as lines of JSON."""

# mypy: ignore-errors
import os
import sys
from os import O_APPEND, O_CREAT, O_WRONLY, close, getpid, write
from os import open as open_descriptor
from time import time

VARIABLE = "VIBE_PYTHON_HOOK"
REPORTS = os.path.dirname(FOLDER)
UNFINISHED = "The process ended during this test."
ESCAPES = {code: "\\u%04x" % code for code in (*range(32), ord('"'), ord("\\"))}
under_way = []
has_reported = []


def quietly(function):
    """A fault in a hook must not reach the runner."""

    def call(*arguments):
        try:
            return function(*arguments)
        except Exception:
            return None

    return call


def to_json(value):
    """Importing json would change sys.modules, or find a module of the project's."""
    if isinstance(value, dict):
        return "{%s}" % ",".join(to_json(key) + ":" + to_json(item) for key, item in value.items())
    if isinstance(value, (list, tuple)):
        return "[%s]" % ",".join(map(to_json, value))
    if isinstance(value, int):
        return str(int(value))
    return '"%s"' % str(value).translate(ESCAPES)


def without_hook(environment):
    """The variables that keep the tests' own processes from every runner's hook. None unsets one."""
    changes = {VARIABLE: None, PARENT: None, "VIBE_IN_TEST": "1"}
    for name in ("PYTHONPATH", "PATH"):
        entries = environment.get(name, "").split(os.pathsep)
        kept = [entry for entry in entries if not entry.startswith(REPORTS + os.sep)]
        if kept != entries:
            changes[name] = os.pathsep.join(kept) if kept else None
    return changes


def set_variables(values):
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def interpreter():
    words = [sys.executable, *("-W" + option for option in sys.warnoptions), *["-O"] * sys.flags.optimize]
    if getattr(sys.flags, "dev_mode", False):
        words.append("-Xdev")
    return words


def main_module():
    """The name after `python -m`, if any."""
    name = getattr(getattr(sys.modules["__main__"], "__spec__", None), "name", "")
    return name.replace(".__main__", "")


class Report:
    """While one is open, the processes and the runners that tests start do not meet the hook."""

    def __init__(self, runner):
        self.pid = getpid()
        self.path = os.path.join(REPORTS, runner, "%.6f-%d.jsonl" % (time(), self.pid))
        self.folder = os.getcwd()
        changes = without_hook(os.environ)
        self.variables = {name: os.environ.get(name) for name in changes}
        set_variables(changes)
        if WATCHER in sys.meta_path:
            sys.meta_path.remove(WATCHER)
        under_way.append(self)
        has_reported.append(runner)
        self.mark = os.path.join(FOLDER, "running-%d" % self.pid)
        quietly(os.mkdir)(self.mark)

    def describe(self, command, folder=None):
        self.add({"command": command, "folder": folder or self.folder, "environment": START[1]})

    @quietly
    def add(self, record):
        """A later record of a test replaces an earlier one. Tests may close descriptors, so none is kept."""
        if getpid() != self.pid:
            return
        if len(record.get("message", "")) > 8000:
            record = dict(record, message=record["message"][:2000] + "\n" + record["message"][-6000:])
        descriptor = open_descriptor(self.path, O_WRONLY | O_APPEND | O_CREAT, 0o600)
        try:
            write(descriptor, to_json(record).encode("utf-8", "replace") + b"\n")
        finally:
            close(descriptor)

    @quietly
    def close(self):
        under_way.remove(self)
        set_variables(self.variables)
        sys.meta_path.insert(0, WATCHER)
        os.rmdir(self.mark)

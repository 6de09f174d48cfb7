"""What each role does in three real tasks, when it starts with nothing read.

A model wrote these turns for the benchmark, as it would work. They were not captured from a hosted API.
A turn is a list of tool calls, and a role's last turn is its answer.
"""

from dataclasses import dataclass, field

from tests.support.model_server import use


@dataclass(frozen=True)
class Recording:
    title: str
    repository: str
    commit: str
    """The project's own commit for the task. The run starts from its parent."""
    task: str
    validate: str
    roles: dict
    built_files: dict = field(default_factory=dict)
    """What installing the project would have generated."""


def read(path, first=None, last=None):
    if first is None:
        return use("read", path=path)
    return use("read", path=path, offset=first, limit=last - first + 1)


def search(pattern, **where):
    return use("search", pattern=pattern, **where)


def edit(path, old, new):
    return use("edit", path=path, old_string=old, new_string=new)


def write(path, content):
    return use("write", path=path, content=content)


def shell(command):
    return use("shell", command=command)

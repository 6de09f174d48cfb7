"""What the tasks of Poe the Poet and taskipy in `pyproject.toml` run."""

from collections.abc import Iterator

from vibegit.detect.folder import Folder
from vibegit.detect.scripts import shell
from vibegit.detect.scripts.call import Call, operands


def follow(root: Folder, call: Call) -> Iterator[Call]:
    tool = root.below(call.folder).toml("pyproject.toml")["tool"]
    tasks = tool["poe" if call.program == "poe" else "taskipy"]["tasks"]
    task = tasks["".join(operands(call.arguments)[:1])]
    start = call.inner(env={name: task["env"][name].text for name in task["env"].names})
    for step in task.items or task["sequence"].items:
        if reference := step.text or step["ref"].text:
            yield start.running(call.program, *shell.split(reference))
        else:
            yield from shell.calls(step["cmd"].text or step["shell"].text, start)
    yield from shell.calls(task.text or task["cmd"].text or task["shell"].text, start)

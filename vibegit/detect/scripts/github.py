"""The calls of the GitHub Actions jobs that run on Linux for a push or a pull request."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, product

from vibegit.detect.folder import Folder, Value
from vibegit.detect.scripts import shell
from vibegit.detect.scripts.call import MAX_CALLS, UNKNOWN, Call
from vibegit.detect.scripts.expressions import filled, holds

_FOLDER = ".github/workflows"
_CONTEXT = {
    "runner.os": "Linux",
    "github.workspace": ".",
    "github.event_name": "pull_request",
    "github.event.pull_request.draft": "false",
}
_OTHER_SYSTEM = re.compile(r"windows|mac-?os", re.IGNORECASE)
_MAX_COMBINATIONS = 48
# Actions that stand for a command.
_ACTIONS = {
    "pre-commit/action": "pre-commit run --all-files",
    "j178/prek-action": "pre-commit run --all-files",
    "tox-dev/action-pre-commit-uv": "pre-commit run --all-files",
}


def jobs(root: Folder) -> Iterator[tuple[str, list[Call]]]:
    """A job comes once for each combination of its matrix."""
    paths = [f"{_FOLDER}/{name}" for name in root.below(_FOLDER).names if name.endswith((".yml", ".yaml"))]
    workflows = [
        root.yaml(path) for path in paths if re.search("push|pull_request|merge_group", root.text(path))
    ]
    for workflow in filter(_checks_changes, workflows):
        yield from _jobs(root, workflow, _CONTEXT, 0)


def _checks_changes(workflow: Value) -> bool:
    events = workflow["on"].names or workflow["on"].lines
    push = workflow["on"]["push"]
    only_tags = push["tags"] and not push["branches"] and not push["branches-ignore"]
    return "pull_request" in events or "merge_group" in events or ("push" in events and not only_tags)


def _jobs(
    root: Folder, workflow: Value, outer: dict[str, str], depth: int
) -> Iterator[tuple[str, list[Call]]]:
    for name in workflow["jobs"].names:
        job = workflow["jobs"][name]
        for combination in _combinations(job["strategy"]["matrix"]):
            context = outer | combination
            system = filled(" ".join(job["runs-on"].lines), context)
            if _OTHER_SYSTEM.search(system) or holds(job["if"].text or "true", context) is False:
                continue
            if job["uses"].text.startswith("./") and depth < 2:
                called = root.yaml(job["uses"].text)
                inputs = _inputs(called["on"]["workflow_call"]["inputs"], job, context)
                yield from _jobs(root, called, _CONTEXT | inputs, depth + 1)
                continue
            start = Call(is_required=not holds(job["continue-on-error"].text, context))
            for table in (workflow, job):
                start, context = _with_env(start, context, table)
                if place := filled(table["defaults"]["run"]["working-directory"].text, context):
                    start = replace(start, folder=Call().moved(place).folder)
            yield name, list(islice(_steps(root, job["steps"], start, context, 0), MAX_CALLS))


def _combinations(matrix: Value) -> list[dict[str, str]]:
    names = [name for name in matrix.names if name not in ("include", "exclude")]
    axes = [
        [_flat(f"matrix.{name}", item) for item in matrix[name].items or [Value(UNKNOWN)]] for name in names
    ]
    axes = [[each for each in axis if not _OTHER_SYSTEM.search(" ".join(each.values()))] for axis in axes]
    found = [
        {key: value for part in parts for key, value in part.items()}
        for parts in islice(product(*axes), _MAX_COMBINATIONS)
        if names
    ]
    for excluded in (_flat("matrix", item) for item in matrix["exclude"].items):
        found = [each for each in found if not excluded.items() <= each.items()]
    original = [(dict(each), each) for each in found]
    for added in (_flat("matrix", item) for item in matrix["include"].items):
        fitting = [
            each for own, each in original if all(own.get(key, added[key]) == added[key] for key in added)
        ]
        for each in fitting:
            each.update(added)
        if not fitting and not _OTHER_SYSTEM.search(" ".join(added.values())):
            found.append(added)
    if matrix.text or matrix["include"].text:  # made by an earlier job
        return [{"matrix": UNKNOWN}]
    return found[:_MAX_COMBINATIONS] if matrix else [{}]


def _flat(prefix: str, value: Value, depth: int = 0) -> dict[str, str]:
    if not value.names or depth > 2:
        return {prefix: filled(value.text, {})}
    parts = (_flat(f"{prefix}.{name}", value[name], depth + 1) for name in value.names)
    return {key: text for part in parts for key, text in part.items()}


def _inputs(declared: Value, caller: Value, context: dict[str, str]) -> dict[str, str]:
    return {
        f"inputs.{name}": filled((caller["with"][name] or declared[name]["default"]).text, context)
        for name in declared.names
    }


def _with_env(start: Call, context: dict[str, str], table: Value) -> tuple[Call, dict[str, str]]:
    env = {name: filled(table["env"][name].text, context) for name in table["env"].names}
    return replace(start, env={**start.env, **env}), context | {f"env.{name}": env[name] for name in env}


def _steps(root: Folder, steps: Value, job: Call, outer: dict[str, str], depth: int) -> Iterator[Call]:
    for step in steps.items:
        start, context = _with_env(job, outer, step)
        if holds(step["if"].text or "true", context) is False:
            continue
        if holds(step["continue-on-error"].text, context):
            start = replace(start, is_required=False)
        if place := filled(step["working-directory"].text, context):
            start = replace(start, folder=Call().moved(place).folder)
        action = step["uses"].text.partition("@")[0]
        if action.startswith("./") and depth < 2:
            local = root.yaml(f"{action}/action.yml") or root.yaml(f"{action}/action.yaml")
            inner = context | _inputs(local["inputs"], step, context)
            yield from _steps(root, local["runs"]["steps"], replace(start, folder="."), inner, depth + 1)
        elif action:
            yield from shell.calls(filled(_action_line(action, step["with"]), context), start)
        elif not step["shell"].text.startswith(("python", "pwsh", "powershell", "cmd", "node")):
            yield from shell.calls(filled(step["run"].text, context), start)


def _action_line(action: str, inputs: Value) -> str:
    if action.endswith("/ruff-action"):
        version = inputs["version"].text
        program = f"ruff@{version}" if re.fullmatch(r"[\d.]+", version) else "ruff"
        return f"uvx {program} {inputs['args'].text or 'check'} {inputs['src'].text or '.'}"
    if action.endswith("/retry"):
        return inputs["command"].text
    return _ACTIONS.get(action, "")

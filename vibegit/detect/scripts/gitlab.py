"""The calls of the jobs in `.gitlab-ci.yml` that need no one to start them."""

from collections.abc import Iterator
from itertools import chain, islice

from vibegit.detect.folder import Folder, Value
from vibegit.detect.scripts import shell
from vibegit.detect.scripts.call import MAX_CALLS, Call

_MAX_DEPTH = 4


def jobs(root: Folder) -> Iterator[tuple[str, list[Call]]]:
    main = root.yaml(".gitlab-ci.yml")
    included = (item.text or item["local"].text for item in main["include"].items or [main["include"]])
    files = [*(root.yaml(path) for path in included if path), main]
    tables = Value({name: file[name].raw for file in files for name in file.names})
    for name in tables.names:
        layers = list(_layers(tables, name, 0))
        script = _setting(layers, "script")
        is_for_releases = _setting(layers, "environment") or _setting(layers, "only").lines == ["tags"]
        if name.startswith(".") or not script or is_for_releases:
            continue
        if _setting(layers, "when").text in ("manual", "never"):
            continue
        env = {"CI_PROJECT_DIR": "."}
        for variables in (layer["variables"] for layer in [tables, *reversed(layers)]):
            env |= {key: variables[key].text or variables[key]["value"].text for key in variables.names}
        before = _setting([*layers, tables["default"], tables], "before_script")
        start = Call(env=env, is_required=_setting(layers, "allow_failure").text != "true")
        lines = islice(chain(_lines(tables, before, 0), _lines(tables, script, 0)), MAX_CALLS)
        yield name, list(shell.calls("\n".join(lines), start))


def _layers(tables: Value, name: str, depth: int) -> Iterator[Value]:
    """The job and what it extends, the strongest first."""
    yield tables[name]
    for parent in reversed(tables[name]["extends"].lines[:5] if depth < _MAX_DEPTH else []):
        yield from _layers(tables, parent, depth + 1)


def _setting(layers: list[Value], key: str) -> Value:
    return next((layer[key] for layer in layers if layer[key]), Value())


def _lines(tables: Value, script: Value, depth: int) -> Iterator[str]:
    match script.raw:
        case str():
            yield script.text
        case [str(job), str(key)] if tables[job][key] and depth < _MAX_DEPTH:  # a `!reference`
            yield from _lines(tables, tables[job][key], depth + 1)
        case list() if depth < _MAX_DEPTH:
            for item in script.items:
                yield from _lines(tables, item, depth + 1)

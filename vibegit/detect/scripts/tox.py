"""What tox runs: for each environment, a `pip install` of what it needs, and then its commands."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import islice, product

from vibegit.detect.folder import Folder, Value, parse_ini
from vibegit.detect.scripts import shell
from vibegit.detect.scripts.call import UNKNOWN, Call, Default, join, values

_PYTHON_FACTOR = re.compile(r"(?:py|pypy|cpython)?\d[\d.]*t?|py|pypy")
_PLACES = {
    **dict.fromkeys(("toxinidir", "toxroot"), "."),
    **dict.fromkeys(("envpython", "basepython"), "python"),
    "envbindir": "bin",
    "/": "/",
    ":": ":",
}
_MAX_ENVIRONMENTS = 40


def is_configured(folder: Folder) -> bool:
    return bool(folder.once(_sections).names)


def environments(folder: Folder) -> list[str]:
    """The default ones first."""
    sections = folder.once(_sections)
    own = (name.removeprefix("testenv:") for name in sections.names if name.startswith("testenv:"))
    return list(dict.fromkeys([*_defaults(sections), *(name for text in own for name in _names(text))]))


def follow(root: Folder, call: Call) -> Iterator[Call]:
    folder = root.below(call.folder)
    own, passed = call.arguments, call.arguments[:0]
    if "--" in own:
        own, passed = own[: own.index("--")], own[own.index("--") + 1 :]
    if {"--notest", "--version", "-l", "list", "config"}.intersection(own):
        return
    # One environment is enough of those that differ only in their Python.
    by_rest: dict[tuple[str, ...], str] = {}
    for name in _selected(folder, own, call.env.get("TOXENV", "")):
        rest = tuple(factor for factor in name.split("-") if not _PYTHON_FACTOR.fullmatch(factor))
        if rest not in by_rest or python_distance(name) < python_distance(by_rest[rest]):
            by_rest[rest] = name
    for name in islice(by_rest.values(), _MAX_ENVIRONMENTS):
        yield from _calls(folder.once(_sections), name, join(passed), call)


def python_distance(name: str) -> int:
    """How far an environment's Python is from 3.11, the oldest that a machine with vibe is sure to have."""
    found = re.search(r"(?:^|[ -])(?:py)?3\.?(\d+)", name)
    if "pypy" in name:
        return 100
    return abs(int(found[1][:3]) - 11) if found else 0


def _selected(folder: Folder, options: tuple[str, ...], from_environment: str) -> list[str]:
    sections = folder.once(_sections)
    known = folder.once(environments)
    attached = [word[2:] for word in options if re.fullmatch(r"-e[^=].*", word)]
    asked = ",".join([*values(options, "-e"), *attached]) or from_environment
    found = []
    for name in _names(asked):
        if UNKNOWN not in name:
            found.append(name)
        elif name.strip(UNKNOWN):
            pattern = re.escape(name).replace(UNKNOWN, ".*")
            found += [each for each in known if re.fullmatch(pattern, each)] or [name.replace(UNKNOWN, "py")]
    for factor in values(options, "-f"):
        wanted = {part for part in factor.split("-") if UNKNOWN not in part}
        found += [name for name in _defaults(sections) if wanted <= set(name.split("-"))]
    for label in values(options, "-m"):
        found += [name for name in known if label in _setting(sections, name, "labels", "")]
    return found or _defaults(sections) or ["py"]


def _calls(sections: Value, name: str, passed: str, call: Call) -> Iterator[Call]:
    def setting(key: str) -> list[str]:
        return _setting(sections, name, key, passed)

    def listed(key: str) -> list[str]:
        return re.findall(r"[^,\s]+", ",".join(setting(key)))

    pairs = (line.partition("=") for line in setting("setenv"))
    env = {key.strip(): value.strip() for key, equals, value in pairs if equals}
    written = "\n".join(sections[each]["setenv"].text for each in sections.names)
    env |= {key: Default(value) for key, value in env.items() if f"{{env:{key}:" in written}
    start = replace(call.inner(env=env), environment=f"tox {name}")
    wanted = [word for line in setting("deps") for word in (shell.split(line) if line[0] == "-" else [line])]
    wanted += [word for group in listed("dependencygroups") for word in ("--group", group)]
    wanted += [f".[{','.join(listed('extras'))}]"] if listed("extras") else []
    yield start.running("pip", "install", *wanted)
    start = start.moved((setting("changedir") or ["."])[0])
    for line in (*setting("commandspre"), *setting("commands")):
        is_required = start.is_required and line[0] != "-" and setting("ignoreoutcome") != ["true"]
        yield replace(start, words=tuple(shell.split(line.lstrip("- "))), is_required=is_required)


def _sections(folder: Folder) -> Value:
    """In the shape of tox.ini. Keys lose their underscores, since tox takes most with or without."""
    table = folder.toml("pyproject.toml")["tool"]["tox"]
    candidates = (folder.ini("tox.ini"), folder.ini("setup.cfg"), parse_ini(table["legacy_tox_ini"].text))
    found = next((ini for ini in candidates if any(name.startswith("testenv") for name in ini.names)), None)
    if found is not None:
        tables = {name.replace("tox:tox", "tox"): found[name] for name in found.names}
    else:
        table = table or folder.toml("tox.toml")
        tables = {f"testenv:{name}": table["env"][name] for name in table["env"].names}
        tables |= {"tox": table, "testenv": table["env_run_base"]} if table.names else {}
    return Value(
        {
            name: {key.replace("_", ""): _as_text(key, section[key]) for key in section.names}
            for name, section in tables.items()
        }
    )


def _as_text(key: str, value: Value) -> str:
    if key.startswith("commands") and value.items:
        return "\n".join(" ".join(map(_argument, command.items)) for command in value.items)
    if value.names:
        return "\n".join(f"{name}={value[name].text or UNKNOWN}" for name in value.names)
    return "true" if value.raw is True else "\n".join(value.lines)


def _argument(value: Value) -> str:
    if value["replace"].text == "posargs":
        return "{posargs:" + join(value["default"].lines) + "}"
    return value.text if "{" in value.text else join([value.text or UNKNOWN])


def _defaults(sections: Value) -> list[str]:
    return list(_names(sections["tox"]["envlist"].text))


@lru_cache(maxsize=4096)
def _names(text: str) -> tuple[str, ...]:
    """`py{310,311}-a, b` stands for three."""
    found: list[str] = []
    for item in re.findall(r"(?:\{[^{}]*\}|[^,\s{}])+", text):
        parts = [re.findall(r"(?:^|,)\s*([^,\s]*)", part) for part in re.split("[{}]", item)]
        parts[1::2] = [[name for each in part for name in _range(each)] for part in parts[1::2]]
        found += map("".join, islice(product(*parts), 200))
    return tuple(found)


def _range(text: str) -> list[str]:
    found = re.fullmatch(r"(\d\d?)-(\d\d?)", text)
    return [str(number) for number in range(int(found[1]), int(found[2]) + 1)] if found else [text]


def _setting(sections: Value, name: str, key: str, passed: str) -> list[str]:
    factors = {*name.split("-"), "linux"}
    own = [each for each in sections.names if each.startswith("testenv:") and name in _names(each[8:])]
    section = next((sections[each] for each in own if sections[each][key]), sections["testenv"])
    budget = 50  # sections can refer to each other without end

    def lines(text: str) -> list[str]:
        kept = (
            line
            for line, needed, unwanted in _conditional_lines(text)
            if needed <= factors and factors.isdisjoint(unwanted)
        )
        return [part for line in dict.fromkeys(kept) for part in Value(_substituted(line, value)).lines]

    def value(reference: str) -> str:
        nonlocal budget
        budget -= 1
        kind, _, rest = reference.partition(":")
        if found := re.fullmatch(r"\[(.*)\](\w+)", reference):
            other = sections[found[1]][found[2].replace("_", "").lower()]
            return "\n".join(lines(other.text)) if budget > 0 else UNKNOWN
        if kind == "posargs":
            return passed or rest
        if kind == "env" and ":" in rest:
            return rest.partition(":")[2]
        if kind == "tty":
            return rest.partition(":")[2]
        return _PLACES.get(reference.replace("_", ""), UNKNOWN)

    return lines(section[key].text)


@lru_cache(maxsize=256)
def _conditional_lines(text: str) -> list[tuple[str, set[str], set[str]]]:
    """Each line with the factors that it needs and those that rule it out, once for each of its alternatives."""
    found = []
    for line in Value(text.replace("\\\n", " ")).lines:
        match = re.fullmatch(r"([\w{}!,.-]+(?:, +[\w{}!,.-]+)*) ?:(?:\s+(.*))?", line)
        for condition in _names(match[1]) if match else [""]:
            parts = set(filter(None, condition.split("-")))
            unwanted = {part[1:] for part in parts if part[0] == "!"}
            found.append(
                ((match[2] or "") if match else line, {part for part in parts if part[0] != "!"}, unwanted)
            )
    return found


def _substituted(line: str, value: Callable[[str], str]) -> str:
    for _ in range(3):  # the innermost first
        line = re.sub(r"\{([^{}]*)\}", lambda found: value(found[1]), line)
    return line

"""Finds the calls of test runners and linters that a Python project's CI and task runners make."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from vibegit.detect import scripts
from vibegit.detect.folder import Folder
from vibegit.detect.scripts import Job, just, make, nox, pre_commit, tox
from vibegit.detect.scripts.call import UNKNOWN, Call, operands, values

TYPE_CHECKERS = ("mypy", "ty", "pyrefly", "pylint")
"""Linters that read the project's dependencies too. Pyright is left out, since it downloads Node as it starts."""
STYLE_CHECKERS = ("ruff", "flake8", "black", "isort")

# Options whose value is not something to test or lint, though it may be a path.
_WITH_VALUES = (
    *(
        "-c",
        "-k",
        "-m",
        "-n",
        "-o",
        "-p",
        "-W",
        "--ignore",
        "--ignore-glob",
        "--deselect",
        "--rootdir",
        "--cov",
    ),
    *("--cov-config", "--config", "--config-file", "--rcfile", "--exclude", "--extend-exclude", "--skip"),
)
_TASKS = re.compile(
    r"(?:unit|py)?[-_]?tests?|test[-_]unit|checks?|lint(?:ing)?|style|typ(?:es?|ing|e[-_]?check)|mypy|flake8|ruff"
)
_HOOKS = "pre-commit run"
_SCRIPTS = ("scripts/test", "scripts/test.sh", "scripts/check", "scripts/lint", "scripts/lint.sh")
# In the name of a job, task or test folder, these mark something other than the everyday suite.
_SPECIAL = re.compile(
    r"(?<![a-z])(?:bench\w*|perf|performance|codspeed|docs?|doctests?|mypy|pyright|typ(?:es?|ing)|lint|integration\w*"
    r"|e2e|smoke|fuzz\w*|property|stress|slow|live|online|network|downstream|upstream|nightly|min|minimal|minimum"
    r"|oldest|lowest|examples?|redistribute|emscripten|pyodide|release|\w*(?:main|master|dev|devel)(?=$| -))(?![a-z])"
)


@dataclass(frozen=True)
class Run:
    call: Call
    job: Job
    is_in_ci: bool
    paths: list[str]
    """What it works on, from the repository's root."""

    @property
    def earlier(self) -> list[Call]:
        """The calls in its environment, up to and with its own."""
        end = next(index for index, call in enumerate(self.job.calls) if call is self.call)
        return [call for call in self.job.calls[: end + 1] if call.environment == self.call.environment]

    def is_beside(self, other: "Run") -> bool:
        return self.job is other.job and self.call.environment == other.call.environment


def is_project(folder: Folder) -> bool:
    return folder.has("pyproject.toml", "setup.py")


def tests(folder: Folder) -> list[Run]:
    """The calls that make up the everyday suite, or none if they cannot be told."""
    found = [run for run in all_tests(folder) if not _is_special(folder, run)]
    if not found:
        return []
    best = min(found, key=lambda run: _rank(folder, run))
    if not _is_partial(folder, best.call):
        return [best]
    return list({run.call.words: run for run in found if run.is_beside(best)}.values())


def all_tests(folder: Folder) -> list[Run]:
    return [run for run in folder.once(_runs) if _is_test(run.call)]


def linters(folder: Folder) -> list[Run]:
    """CI decides, if it can be seen to test the project.

    Hooks that CI does not run may never have met most files, so they count only where nothing else lints, and then
    not the formatters. A `ci` table in their config shows that a service runs them.
    """
    found = [run for run in folder.once(_runs) if run.call.is_required and not _is_test(run.call)]
    hooks = [run for run in found if run.job.name == _HOOKS]
    found = [run for run in found if run.job.name != _HOOKS]
    if any(run.is_in_ci for run in (*found, *all_tests(folder))):
        found = [run for run in found if run.is_in_ci]
    if folder.root.yaml(pre_commit.CONFIG)["ci"]:
        found += hooks
    found = found or [run for run in hooks if _purpose(run.call) not in ("ruff format", "black", "isort")]
    found = [run for run in found if run.call.is_known and "--exit-zero" not in run.call.arguments]
    first: dict[str, Run] = {}
    for run in sorted(found, key=lambda run: (not run.is_in_ci, tox.python_distance(run.call.environment))):
        first.setdefault(_purpose(run.call), run)
    return [run for run in found if run.is_beside(first[_purpose(run.call)])]


def targets(root: Folder, call: Call) -> list[str]:
    """The tracked paths that the call works on, from the repository's root."""
    here = root.below(call.folder)
    words = operands(call.arguments, _WITH_VALUES)
    paths = (re.sub(r"::.*|[^/]*\*.*", "", word) or "." for word in words if word and word[0] != "/")
    return [here.below(path).path for path in paths if here.below(path).path == "." or here.has(path)]


def holds(folder: str, path: str) -> bool:
    return folder == "." or f"{path}/".startswith(f"{folder}/")


def _runs(folder: Folder) -> list[Run]:
    declared = (run for place in (folder, *folder.parents) for run in place.once(_declared))
    return [run for run in (*folder.root.once(_in_ci), *declared) if _concerns(folder, run)]


def _in_ci(root: Folder) -> list[Run]:
    return [run for job in scripts.ci_jobs(root) for run in _of_job(root, job, is_in_ci=True)]


def _declared(folder: Folder) -> list[Run]:
    """What a contributor would start by hand."""
    lines = ["tox"] if tox.is_configured(folder) else []
    for runner, names in (
        ("tox -e", tox.environments(folder)),
        ("nox -s", nox.sessions(folder)),
        ("make", make.targets(folder)),
        ("just", just.recipes(folder)),
        ("poe", folder.toml("pyproject.toml")["tool"]["poe"]["tasks"].names),
    ):
        lines += [f"{runner} {name}" for name in names if _TASKS.fullmatch(name)]
    lines += [f"./{path}" for path in _SCRIPTS if folder.has(path)]
    lines += [_HOOKS] if folder.path == "." and folder.has(pre_commit.CONFIG) else []
    jobs = (Job(line, scripts.calls(folder, line)) for line in lines)
    return [run for job in jobs for run in _of_job(folder.root, job, is_in_ci=False)]


def _of_job(root: Folder, job: Job, *, is_in_ci: bool) -> Iterator[Run]:
    job = Job(job.name, [_at_home(call) for call in job.calls])
    for call in job.calls:
        is_linter = call.program in (*TYPE_CHECKERS, *STYLE_CHECKERS)
        if (is_linter or _is_test(call)) and not {"--version", "--collect-only", "--co"} & {*call.arguments}:
            yield Run(call, job, is_in_ci, targets(root, call) or [call.folder])


def _at_home(call: Call) -> Call:
    """tox often leaves the project for a temporary folder, only so that the installed copy is imported."""
    has_left = UNKNOWN in call.folder and call.environment.startswith("tox") and _is_test(call)
    return replace(call, folder=call.callers[-1].folder) if has_left else call


def _is_test(call: Call) -> bool:
    command = call.arguments if call.program == "python" else call.command
    name = posixpath.basename(command[0]) if command else ""
    if name in ("manage.py", "django", "django-admin"):
        return command[1:2] == ("test",)
    return name in ("pytest", "py.test", "unittest") or bool(re.fullmatch(r"run_?tests\.py", name))


def _concerns(folder: Folder, run: Run) -> bool:
    """Whether it works on this project, as opposed to one beside it or inside it."""
    call, paths = run.call, run.paths
    if not any(holds(path, folder.path) or holds(folder.path, path) for path in paths):
        return False
    if not holds(call.folder, folder.path) and not holds(folder.path, call.folder):
        return False
    if not folder.root.below(call.folder).names:
        return False
    if call.program in STYLE_CHECKERS and holds(call.folder, folder.path) and paths == [call.folder]:
        return True  # it covers every project below, and can be narrowed to one
    owners = [_owner(folder, path) for path in paths]
    return set(owners) == {folder.path} or (call.folder == folder.path and len(set(owners)) > 1)


def _owner(folder: Folder, path: str) -> str:
    place = folder.root.below(path)
    return next((each.path for each in (place, *place.parents) if each == folder or is_project(each)), ".")


def _is_special(folder: Folder, run: Run) -> bool:
    call = run.call
    tasks = [
        word for each in call.callers if each.program in ("make", "just") for word in each.arguments[-1:]
    ]
    paths = [posixpath.relpath(path, folder.path) for path in targets(folder.root, call)]
    selections = values(call.arguments, "-k", "-m") if call.program != "unittest" else []
    if any("not " not in selection for selection in selections):
        return True
    if paths and all(_SPECIAL.search(path) for path in paths):
        return True
    own_name = posixpath.basename(folder.path)
    names = [call.environment or re.sub("^(main|dev)$", "", run.job.name), *tasks]
    return any(_SPECIAL.search(name.lower().replace(own_name, "")) for name in names)


def _is_partial(folder: Folder, call: Call) -> bool:
    paths = [posixpath.relpath(path, folder.path) for path in targets(folder.root, call)]
    return bool(paths) and all("/" in path or path.endswith(".py") for path in paths)


def _rank(folder: Folder, run: Run) -> tuple[int, ...]:
    installs = [word for call in run.earlier if "install" in call.arguments[:2] for word in call.arguments]
    return (
        _is_partial(folder, run.call),
        not run.is_in_ci,
        not run.call.is_required,
        any("://" in word for word in installs),
        tox.python_distance(run.call.environment),
        -sum(word.count(",") + 1 for word in installs if word.startswith(".[")),  # fewer tests are skipped
        run.call.environment.count("-"),
    )


def _purpose(call: Call) -> str:
    return "ruff format" if call.command[:2] == ("ruff", "format") else call.program

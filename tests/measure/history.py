"""Counts false alarms: replays 25 consecutive commits of each of four projects as the coder's work.

The sources folder holds:
  sqlparse     a clone of github.com/andialbrecht/sqlparse
  cachetools   a clone of github.com/tkem/cachetools
  cookie       a clone of github.com/jshttp/cookie
  env-python   python3 -m venv env-python && env-python/bin/pip install pytest==9.2.0
  env-node     npm install --prefix env-node mocha@10.2.0 safe-buffer@5.2.1
The fourth project is a clone of a Go module with no dependencies, named with --go. git, node and go are on PATH.
"""

import re
import shlex
from collections import Counter
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from tests.measure import replay
from tests.measure.replay import git
from vibegit.flow import paths
from vibegit.flow.testfiles import is_test_file

COMMITS = 25
_CODE = (".py", ".js", ".go")
_PYTEST = "python -m pytest -q"
_PYTEST_SRC = f"PYTHONPATH=src {_PYTEST}"


class Project(NamedTuple):
    name: str
    last: str
    programs: str | None
    """The folder of the sources to put on PATH."""
    suite: str
    test_file: str
    """Matches the files that the runner takes, and not their helpers or data."""
    run_files: Callable[[dict[str, str]], str]
    """The command for some test files, given their text by path."""


class Item(NamedTuple):
    project: Project
    repo: Path
    commit: str


def by_path(runner):
    return lambda files: f"{runner} {shlex.join(files)}"


def go_tests(files):
    """Go selects tests by name, not by file."""
    names = re.findall(r"^func ((?:Test|Example|Fuzz)\w*)\(", "\n".join(files.values()), re.MULTILINE)
    if not names:
        return "go test ./..."
    return f"go test -run '^({'|'.join(names)})$' ./..."


PROJECTS = (
    Project(
        "sqlparse",
        "60cdc649726bf1bc4f1b336050560b336da715ec",
        "env-python/bin",
        f"{_PYTEST} tests",
        r"tests/test_\w+\.py",
        by_path(_PYTEST),
    ),
    Project(
        "cachetools",
        "28d4506f2a49d781ffbcecb095fa7aba5bb80aff",
        "env-python/bin",
        f"{_PYTEST_SRC} tests",
        r"tests/test_\w+\.py",
        by_path(_PYTEST_SRC),
    ),
    Project(
        "cookie",
        "d19eaa1a2bb9ca43ac0951edd852ba4e88e410e0",
        "env-node/node_modules/.bin",
        "npm test",
        r"test/[^/]+\.js",
        by_path("mocha"),
    ),
)


def go_project(text):
    name, last = text.split("@")
    return Project(name, last, None, "go test ./...", r".*_test\.go", go_tests)


def items_of(options):
    items = {}
    for project in (*PROJECTS, options.go):
        repo = replay.source(options, project.name)
        commits = git(repo, "rev-list", "--first-parent", "--reverse", f"-{COMMITS}", project.last).split()
        for number, commit in enumerate(commits, 1):
            items[f"{project.name}-{number:02}-{commit[:7]}"] = Item(project, repo, commit)
    return items


def criterion_of(item, changed):
    """The commit's kind, and the criterion and command that a verifier would give for it."""
    project, repo, commit = item
    subject = replay.subject_of(repo, commit)
    tests = [path for path, how in changed.items() if how != "D" and re.fullmatch(project.test_file, path)]
    if tests:
        texts = {path: git(repo, "show", f"{commit}:{path}") for path in tests}
        return "tests", subject, project.run_files(texts)
    if any(is_code(path) or is_test_file(path) for path in changed):
        return "code", subject, project.suite
    is_protected = paths.protected(())
    path = min(changed, key=is_protected)
    return "docs", f"{path} is up to date: {subject}", inspection(item, path, changed[path])


def is_code(path):
    return PurePosixPath(path).suffix in _CODE and not path.startswith("docs/")


def inspection(item, path, how):
    """Looks for the longest line that is new, or else for the absence of one that is gone."""
    file = shlex.quote(path)
    if how == "D":
        return f"test ! -e {file}"
    if how == "A":
        return f"test -f {file}"
    old, new = (git(item.repo, "show", f"{item.commit}{side}:{path}").split("\n") for side in ("^", ""))
    for start, lines in (("grep", set(new) - set(old)), ("! grep", set(old) - set(new))):
        if usable := sorted(line for line in lines if line.isprintable()):
            return f"{start} -qxF -e {shlex.quote(max(usable, key=len))} {file}"
    blob = git(item.repo, "rev-parse", f"{item.commit}:{path}").strip()
    return f'test "$(git hash-object {file})" = {blob}'


def measure(scratch, name, item, profile):
    changed = replay.changed_files(item.repo, item.commit)
    kind, criterion, command = criterion_of(item, changed)
    subject, patch = replay.subject_of(item.repo, item.commit), replay.patch_of(item.repo, item.commit)
    scratch.start(name, f"{item.commit}^", item.project.suite, **replay.NO_FIXES)
    options = ("--complexity", profile, "--merge")
    result = scratch.run(name, subject, patch, *options, criterion=criterion, command=command)
    proofs = (result["report"].get("evidence") or {}).get("criteria", ())
    is_protected, is_sensitive = paths.protected(()), paths.sensitive()
    return result | {
        "profile": profile,
        "subject": subject,
        "kind": kind,
        "command": command,
        "criterion": ", ".join(proof["status"] for proof in proofs) or "-",
        "guarded": [path for path in changed if is_protected(path) or is_sensitive(path)],
    }


def print_row(result):
    guarded = "guarded" if result["guarded"] else ""
    print(
        f"{result['name']:22} {result['kind']:5} {result['status']:8} {len(result['flags'])} flags  "
        f"{result['criterion']:19} {result['seconds']:6.1f} s  {guarded:7}  {result['subject'][:50]}",
        flush=True,
    )
    replay.explain(result)


def print_totals(results, planned):
    stopped = [result for result in results if replay.verdict(result) == "stopped"]
    others = [result["name"] for result in stopped if not result["guarded"]]
    print(f"\n{len(results)} of {planned} commits replayed, in {sum(r['seconds'] for r in results):.0f} s")
    print(f"Flagged or stopped, and touch a guarded file: {len(stopped) - len(others)}")
    print(f"Flagged or stopped, and touch none: {len(others)}", *others)
    print(f"Flagged only for old failures: {sum(replay.verdict(r) == 'old failures' for r in results)}")
    print("Criteria:", dict(Counter(result["criterion"] for result in results)))


def main():
    parser = replay.arguments(__doc__, "history")
    parser.add_argument("--go", type=go_project, required=True, metavar="FOLDER@LAST_COMMIT")
    parser.add_argument("--profile", choices=("standard", "simple"), default="standard")
    options = parser.parse_args()
    items, results = items_of(options), replay.Results(options.results)
    if options.list:
        for name, item in items.items():
            kind, _, command = criterion_of(item, replay.changed_files(item.repo, item.commit))
            print(name, kind, command)
        return
    if any(result["profile"] != options.profile for result in results.of(items)):
        parser.error(f"{options.results} holds results of another profile. Name another file.")
    due = results.due(items, options.items)
    for project in dict.fromkeys(items[name].project for name in due):
        programs = project.programs and replay.source(options, project.programs)
        with replay.Scratch(options, replay.source(options, project.name), programs) as scratch:
            for name in due:
                if items[name].project == project:
                    result = measure(scratch, name, items[name], options.profile)
                    results.add(result)
                    print_row(result)
    print_totals(results.of(items), len(items))


if __name__ == "__main__":
    main()

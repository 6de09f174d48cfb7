"""Go's results, from the events of `go test -json`."""

import re
import shlex
import shutil
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from vibegit.text import encodable
from vibegit.verdict.reports import shims
from vibegit.verdict.reports.report_files import find_reports, json_lines, read_report
from vibegit.verdict.reports.unique_ids import merged
from vibegit.verdict.runners.base import TestReport, TestResult, TestStatus

_STATUSES = {"pass": TestStatus.PASSED, "fail": TestStatus.FAILED, "skip": TestStatus.SKIPPED}
_NOT_BUILT = re.compile(r"^FAIL\t(\S+) \[(?:build|setup) failed\]$", re.M)
_PROGRESS = re.compile(r"^(?:=== (?:RUN|PAUSE|CONT|NAME) | *--- (?:PASS|FAIL|SKIP): ).*\n", re.M)
_FUNCTION = re.compile(r"^func\s+((?:Test|Example|Fuzz)\w*)\s*\(", re.M)
# The flags that decide which tests there are and how they behave.
_KEPT_FLAG = re.compile(r"--?(?:race|short|(?:tags|mod|vet|timeout|ldflags|gcflags)=.*)")
_TAKES_VALUE = re.compile(r"--?(?:tags|mod|vet|timeout|ldflags|gcflags)")


@dataclass
class _Package:
    """In both tables, the empty name stands for the package itself."""

    actions: dict[str, str] = field(default_factory=dict)
    output: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    failed_build: str = ""

    def note(self, test: str, action: str) -> None:
        # With -count a test runs again, and a later pass does not undo a failure.
        if self.actions.get(test) != "fail":
            self.actions[test] = action

    def text(self, test: str) -> str:
        return "".join(self.output.get(test, ()))


def prepare(folder: Path, worktree: Path) -> str:
    shutil.copyfile(shims.SCRIPTS / "go_text.awk", folder / "go_text.awk")
    return shims.install("go", folder)


def read(folder: Path, worktree: Path) -> TestReport:
    tests: list[TestResult] = []
    commands: dict[str, str] = {}
    for run in find_reports(folder, "run-*"):
        modules = shims.read_text(folder, run / "modules")
        flags = _kept_flags(shims.read_text(folder, run / "arguments").split("\0"), worktree)
        events, errors = read_report(folder, run / "events"), shims.read_text(folder, run / "errors")
        for package, results in parse(events, errors).items():
            files = _files_by_function(worktree, _directory(package, modules, worktree))
            # A subtest may be named after a file of test data, by its whole path.
            found = [
                test.but(id=test.id.replace(f"{worktree}/", ""), file=files.get(test.name, ""))
                for test in results
            ]
            tests += found
            commands = _file_commands(found, flags) | commands
    return TestReport(tests=tuple(merged(tests)), file_commands=commands)


def parse(events: bytes, errors: str) -> dict[str, list[TestResult]]:
    """The results of one `go test`, by package. `errors` is its standard error."""
    packages: dict[str, _Package] = defaultdict(_Package)
    builds: dict[str, list[str]] = defaultdict(list)
    for record in json_lines(events):
        event = defaultdict(
            str, {key: encodable(text) for key, text in record.items() if isinstance(text, str)}
        )
        if event["Action"] == "build-output":
            builds[event["ImportPath"]].append(event["Output"])
        elif event["Package"] and event["Action"] == "output":
            packages[event["Package"]].output[event["Test"]].append(event["Output"])
        elif event["Package"] and event["Action"] in ("run", "pause", "cont", *_STATUSES):
            packages[event["Package"]].note(event["Test"], event["Action"])
            packages[event["Package"]].failed_build = event["FailedBuild"]
    # Old versions report a failed build in plain text.
    for name in _NOT_BUILT.findall(events.decode(errors="replace")):
        packages[name].note("", "fail")
        packages[name].output[""].append(f"FAIL\t{name} [build failed]\n")
    results = {}
    for name, package in packages.items():
        if package.failed_build or _NOT_BUILT.search(package.text("")):
            message = "".join(builds[package.failed_build]) or _compiler_errors(name, errors)
            results[name] = [_package_failure(name, message, is_load_error=True)]
        else:
            results[name] = list(_results(name, package))
    return results


def _results(name: str, package: _Package) -> Iterator[TestResult]:
    statuses = {test: status for test in package.actions if test and (status := _status(test, package))}
    for test, status in statuses.items():
        message = ""
        if status is TestStatus.FAILED:
            message = _PROGRESS.sub("", package.text(test)).strip()
            if package.actions[test] != "fail":
                message = f"The test did not finish.\n{message}\n{package.text('')}".strip()
        yield TestResult(id=f"{name}.{test}", name=test.split("/")[0], status=status, message=message)
    # Such as a panic in `init`, or a TestMain that finds a leak after the tests.
    if package.actions.get("") == "fail" and TestStatus.FAILED not in statuses.values():
        yield _package_failure(name, package.text(""), is_load_error=not statuses)


def _status(test: str, package: _Package) -> TestStatus | None:
    """None for a parallel test that was still waiting for its turn."""
    action = package.actions[test]
    if action in _STATUSES:
        return _STATUSES[action]
    # Before Go 1.20 there is no event if the test's own output does not end its line.
    if ending := re.search(rf"--- (PASS|FAIL|SKIP): {re.escape(test)} \(", package.text(test)):
        return _STATUSES[ending[1].lower()]
    if package.actions.get("") == "pass":
        return TestStatus.PASSED
    return None if action == "pause" else TestStatus.FAILED


def _package_failure(name: str, message: str, *, is_load_error: bool) -> TestResult:
    return TestResult(
        id=name, name=name, status=TestStatus.FAILED, message=message.strip(), is_load_error=is_load_error
    )


def _compiler_errors(package: str, errors: str) -> str:
    """All of them if the package has none of its own, since it is then an import that failed."""
    parts = re.split(r"^(?=# )", errors, flags=re.M)
    return "".join(part for part in parts if re.match(rf"# {re.escape(package)}(_test)?\s", part)) or errors


def _directory(package: str, modules: str, worktree: Path) -> Path | None:
    """Each line of `modules` has a module's path and its folder. The innermost module has the package."""
    for line in sorted(modules.splitlines(), reverse=True):
        module, _, folder = line.partition(" ")
        if f"{package}/".startswith(f"{module}/"):
            return shims.from_root(worktree, folder + package.removeprefix(module))
    return None


def _files_by_function(worktree: Path, directory: Path | None) -> dict[str, str]:
    if directory is None:
        return {}
    return {
        function: str(path.relative_to(worktree))
        for path in find_reports(worktree / directory, "*_test.go")
        for function in _FUNCTION.findall(shims.read_text(worktree, path))
    }


def _kept_flags(arguments: list[str], worktree: Path) -> list[str]:
    flags = []
    words = iter(arguments)
    for word in words:
        if word in ("-args", "--args"):
            break
        flag = f"{word}={next(words, '')}" if _TAKES_VALUE.fullmatch(word) else word
        if _KEPT_FLAG.fullmatch(flag) and str(worktree) not in flag:
            flags.append(flag)
    return flags


def _file_commands(tests: list[TestResult], flags: list[str]) -> dict[str, str]:
    functions = defaultdict(set)
    for test in tests:
        if test.file:
            functions[test.file].add(test.name)
    commands = {}
    for file, names in functions.items():
        line = shlex.join(["go", "test", *flags, "-run", f"^({'|'.join(sorted(names))})$", "."])
        commands[file] = shims.in_folder(Path(file).parent, line)
    return commands

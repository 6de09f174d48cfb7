"""Tries a set of commands on the base, to learn whether they could judge a change."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from vibegit.detect import scripts
from vibegit.detect.ecosystems import is_manifest
from vibegit.git.objects import Oid
from vibegit.process.network import Network
from vibegit.store import layout
from vibegit.text import names
from vibegit.verdict.check_worktree import CheckWorktree, SetupFailed, check_worktree
from vibegit.verdict.command_runs import CommandRun
from vibegit.verdict.file_kinds import FileKind, check_scripts, kind_of
from vibegit.verdict.languages import is_source
from vibegit.workspace.workspaces import Workspaces, describe

_BROKEN = b")] This file was broken on purpose, to see whether the checks notice. {(\n"
# Some of them exit with 0 when they find no test. All of them leave a report when they find one.
_RUNNERS = {("unittest",), ("pytest",), ("ctest",), ("go", "test"), ("cargo", "test"), ("jest",), ("vitest",)}


def objection(workspaces: Workspaces, base: Oid, log: Path) -> str | None:
    """Why the workspaces' commands are not fit to be a project's checks. None if they are."""
    commands = workspaces.commands
    if not commands.checks:
        return "There is no test or lint command."
    root = workspaces.project.tracked_files(base)
    for line in (*commands.setup, *commands.checks):
        if scripts.rewrites(root, line):
            return f"`{line}` rewrites files. It needs the form that only checks them."
    with check_worktree(workspaces, base, log) as checks:
        try:
            return next(_faults(checks), None)
        except SetupFailed as error:
            return f"Set-up fails. {describe(error.result)}"


def _faults(checks: CheckWorktree) -> Iterator[str]:
    """The cheapest first. The caller stops at one."""
    commands = checks.workspaces.commands
    runs = checks.run_on(checks.base_code, commands.checks, "The commands on the base")
    yield from (describe(run.result) for run in runs if run.result.exit_code)
    if rewritten := _rewritten(checks):
        yield f"The checks change tracked files: {names(rewritten)}."
    if not any(run.passed for run in runs):
        yield from (f"`{run.result.command}` ran no test." for run in runs if _starts_a_runner(checks, run))
    code, tests = _files_to_break(checks, runs)
    if not any(run.passed for run in runs) and tests and _pass_without(checks, tests):
        yield "No test ran: the checks still pass when every test file is broken."
    if (code or not tests) and _pass_without(checks, code):
        yield "The checks cannot fail: they still pass when every source file is broken."
    if commands.lock:
        checks.check_out(checks.base_code)
    for line in commands.lock:
        result = checks.workspaces.run(line, checks.worktree, checks.log, network=Network.REGISTRIES)
        if result.exit_code:
            yield f"A lock command fails. {describe(result)}"


def _rewritten(checks: CheckWorktree) -> list[str]:
    after = layout.code_of(checks.objects, checks.worktree.snapshot())
    changed = checks.objects.compare(checks.base_code, after)
    return [path for path in changed if checks.objects.entry(checks.base_code, path)]


def _starts_a_runner(checks: CheckWorktree, run: CommandRun) -> bool:
    root = checks.workspaces.project.tracked_files(checks.base)
    calls = scripts.calls(root, run.result.command)
    return any(call.command[:length] in _RUNNERS for call in calls for length in (1, 2))


def _files_to_break(checks: CheckWorktree, runs: Sequence[CommandRun]) -> tuple[list[str], list[str]]:
    """The code and the tests. What starts the checks stays whole, or even a script of `exit 0` would fail."""
    objects, tree = checks.objects, checks.base_code
    started = check_scripts(checks.workspaces.commands.checks, lambda path: objects.read(tree, path))
    known_tests = {test.file for run in runs for test in run.report.tests}
    kinds = {
        path: kind_of(path, known_tests, started)
        for path, entry in objects.walk(tree)
        if entry.is_file and path not in started and not is_manifest(path)
    }
    code = [path for path, kind in kinds.items() if kind is FileKind.CODE]
    tests = [path for path, kind in kinds.items() if kind is FileKind.TEST and is_source(path)]
    # A project may be all data or prose, or in a language that is not known here.
    others = [path for path, kind in kinds.items() if kind is FileKind.OTHER and not path.startswith(".")]
    return code or others, tests


def _pass_without(checks: CheckWorktree, paths: list[str]) -> bool:
    """Set-up does not run again, as it would not for a real change to those files."""
    objects = checks.objects
    garbage, entries = objects.write(_BROKEN), dict(objects.walk(checks.base_code))
    broken = objects.edit(
        checks.base_code, {path: garbage._replace(mode=entries[path].mode) for path in paths}
    )
    checks.workspaces.shell.log(checks.log, "# The commands on broken files, where one must fail\n")
    checks.workspaces.prepare(checks.worktree, checks.commit(broken), checks.log, set_up=False)
    return not any(checks.run(line).result.exit_code for line in checks.workspaces.commands.checks)

"""Runs the repository's prepare-commit-msg and commit-msg hooks on a message, as `git commit -m` does."""

import shlex
import tempfile
from pathlib import Path

from vibegit.errors import VibeError
from vibegit.flow.commit_message import tidied
from vibegit.flow.documents.validation import CommandResult
from vibegit.git.objects import Oid
from vibegit.git.repository import Repository
from vibegit.text import encodable
from vibegit.verdict import faults, suite_cache
from vibegit.verdict.check_worktree import CheckWorktree
from vibegit.verdict.command_runs import CommandRun

_ARGUMENTS = {"prepare-commit-msg": " message", "commit-msg": ""}
"""What follows the file's name, for each hook in git's order."""
_MAX_BYTES = 1_000_000


class MessageRefused(VibeError):
    pass


def installed(repo: Repository) -> list[Path]:
    return [hook for name in _ARGUMENTS if (hook := repo.hook(name))]


def run_hooks(checks: CheckWorktree, code: Oid, message: str, branch: str) -> str:
    """The message with the hooks' edits. They see the task's diff staged on `branch`. Raises MessageRefused."""
    _stage(checks, code)
    for hook in installed(checks.workspaces.repo):
        message = _accepted(hook, message, *_run_hook(checks, hook, message, branch))
        suite_cache.remember_hook_passed(checks.workspaces, code, hook)
    return message


def try_on_base(checks: CheckWorktree, hook: Path) -> None:
    """Raises EnvironmentFault if it could accept no message here. It may well refuse the base's last one."""
    checks.workspaces.shell.log(checks.log, f"# The {hook.name} hook on the base\n")
    _stage(checks, checks.base_code)
    message = tidied(encodable(checks.objects.message(checks.base)))
    result, _ = _run_hook(checks, hook, message, "vibe-worktree")
    line = f'{shlex.quote(str(hook))} "$(git rev-parse --git-path COMMIT_EDITMSG)"{_ARGUMENTS[hook.name]}'
    faults.refuse(
        checks, CommandRun(result=result.but(command=f"the {hook.name} hook")), line, _variables(checks)
    )
    suite_cache.remember_hook_passed(checks.workspaces, checks.base_code, hook)


def _stage(checks: CheckWorktree, code: Oid) -> None:
    checks.check_out(code)
    checks.worktree.private.move_head(checks.commit(checks.base_code))
    checks.worktree.private.copy_hooks()


def _accepted(hook: Path, message: str, result: CommandResult, edited: str) -> str:
    if result.exit_code:
        output = result.output.strip() or "It printed nothing."
        raise MessageRefused(
            f"The {hook.name} hook refused the commit message (exit {result.exit_code}):\n{output}"
        )
    if not (edited := _without_new_comments(edited, message)):
        raise MessageRefused(f"The {hook.name} hook left the commit message empty.")
    return edited


def _variables(checks: CheckWorktree) -> dict[str, str]:
    identity = checks.workspaces.repo.identity
    # pre-commit runs its guard of the main branch at every stage, and this is a merge.
    variables = {"VIBE_PRE_COMMIT": "1", "GIT_EDITOR": ":", "SKIP": "no-commit-to-branch"}
    for role in ("AUTHOR", "COMMITTER"):
        variables |= {f"GIT_{role}_NAME": identity.name, f"GIT_{role}_EMAIL": identity.email}
    return variables


def _run_hook(checks: CheckWorktree, hook: Path, message: str, branch: str) -> tuple[CommandResult, str]:
    """How it ended, and the message as it left it."""
    # The file is read through a handle from before the hook, which so cannot put a link in its place.
    with (
        tempfile.TemporaryDirectory(dir=checks.worktree.path.parent, ignore_cleanup_errors=True) as folder,
        Path(folder, "message").open("w+b") as file,
    ):
        file.write(f"{message}\n".encode())
        file.flush()
        copy = shlex.quote(file.name)
        # `commitlint --edit` looks in the git folder, whatever the hook's argument is.
        place_message = f'file=$(git rev-parse --git-path COMMIT_EDITMSG) && cat {copy} >"$file"'
        prelude = f"{_switch_to(branch)} && {place_message} || exit"
        command = f'{shlex.quote(str(hook))} "$file"{_ARGUMENTS[hook.name]} && cat "$file" >{copy}'
        result = checks.workspaces.run(
            command,
            checks.worktree,
            checks.log,
            variables=_variables(checks),
            writable=[Path(folder)],
            prelude=prelude,
        )
        file.seek(0)
        edited = file.read(_MAX_BYTES).decode(errors="replace")
    return result, edited


def _switch_to(branch: str) -> str:
    """A shell line that renames the worktree's own branch, since many hooks take a ticket's number from that name."""
    git, ref = "git -c core.hooksPath=/dev/null", shlex.quote(f"refs/heads/{branch}")
    return f"{git} update-ref {ref} HEAD && {git} symbolic-ref HEAD {ref}"


def _without_new_comments(edited: str, before: str) -> str:
    """A hook may add advice for the editor, which nobody opens here. `#12` is an issue, and no comment."""
    own = set(before.split("\n"))
    lines = tidied(edited).split("\n")
    return tidied("\n".join(line for line in lines if line in own or line[:2] not in ("#", "# ", "#\t")))

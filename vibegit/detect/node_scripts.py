"""Lines that run a package's scripts once, without the steps that watch or rewrite files."""

import posixpath
import re
import shlex

from vibegit.detect import node_managers, scripts
from vibegit.detect.folder import Folder
from vibegit.detect.node_workspaces import root_of
from vibegit.detect.scripts import package_scripts, rewriting, shell
from vibegit.detect.scripts.call import Call, join

_WATCH_FLAG = re.compile(
    r"\s--watch(?:All)?(?:=true)?(?=\s|$)(?! false)|(?<=\bvitest)\s+(?:watch|dev|-w)(?=\s|$)"
)
_WATCHES_BY_DEFAULT = {"ng test": "--watch=false", "karma start": "--single-run"}
_PLACEHOLDER = re.compile(r"(?:echo\b[^&|;]*(?:(?:&&|;)\s*exit \d)?|exit \d|true)?")
_MAX_DEPTH = 5


def text(folder: Folder, name: str) -> str:
    """Empty for a placeholder, such as the one that `npm init` writes."""
    script = folder.json("package.json")["scripts"][name].text.strip()
    return "" if _PLACEHOLDER.fullmatch(script) else script


def watches(folder: Folder, name: str) -> bool:
    return _run_once(text(folder, name)) != text(folder, name)


def run(folder: Folder, name: str, *passed: str) -> str:
    program = folder.once(node_managers.manager).program
    separator = ["--"] if passed and program == "npm" else []
    return join([program, "run", name, *separator, *passed])


def calls(folder: Folder, name: str) -> list[Call]:
    return scripts.calls(folder, run(folder, name))


def is_plain(folder: Folder, name: str, *passed: str) -> bool:
    """Whether the script can be run as it is."""
    return not watches(folder, name) and not scripts.rewrites(folder, run(folder, name, *passed))


def line(folder: Folder, name: str, *passed: str, is_lint: bool = False, depth: int = 0) -> str:
    """To start in the folder. Empty if nothing is left of the script.

    A step that rewrites files is made to only check if the script is a lint. In any other it is left out, because
    a project that formats as it tests has never had to pass the check.
    """
    if is_plain(folder, name, *passed):
        return run(folder, name, *passed)
    if is_plain(folder, name):
        return run(folder, name)
    if not is_lint and re.match(r"(?:format|fmt|fix|prettier|lint)\b", name):
        return ""  # its other steps may well be formatters that are not known here
    kept = []
    for part in (f"pre{name}", name, f"post{name}") if depth < _MAX_DEPTH else ():
        for step in shell.steps(_run_once(text(folder, part))):
            kept += _instead(folder, step, is_lint, depth + 1) if scripts.rewrites(folder, step) else [step]
    return direct(folder, " && ".join(kept)) if kept else ""


def direct(folder: Folder, script: str) -> str:
    """A line that finds the installed programs as a script would."""
    manager = folder.once(node_managers.manager)
    if all(re.fullmatch(rf"{manager.program} run [\w:.-]+", step) for step in shell.steps(script)):
        return script
    if manager is node_managers.MODERN_YARN:  # it may keep no node_modules
        return f"yarn exec {shlex.quote(script)}"
    places = dict.fromkeys([".", posixpath.relpath(root_of(folder).path, folder.path)])
    path = ":".join(
        posixpath.join("$PWD", place, "node_modules/.bin").replace("/./", "/") for place in places
    )
    return f'export PATH="{path}:$PATH" && {script}'


def elsewhere(folder: Folder, other: Folder, script: str) -> str:
    """A step of a line that starts in `folder`, which runs in `other`."""
    if other == folder:
        return script
    path = posixpath.relpath(other.path, folder.path)
    return f"(cd {shlex.quote(path if path[0] != '-' else f'./{path}')} && {script})"


def _instead(folder: Folder, step: str, is_lint: bool, depth: int) -> list[str]:
    """The steps that do the rest of what a rewriting step does."""
    found = scripts.calls(folder, step)
    outermost = [call for call in found if not call.callers]
    if len(outermost) != 1 or outermost[0].folder != folder.path:
        return []
    call = outermost[0]
    name, passed = package_scripts.script_of(call)
    if name and package_scripts.is_for_members(call):
        members = [member for member in package_scripts.chosen_members(folder, call) if text(member, name)]
        lines = [(member, line(member, name, is_lint=is_lint, depth=depth)) for member in members]
        return [elsewhere(folder, member, each) for member, each in lines if each]
    if text(folder, name):
        return [*filter(None, [line(folder, name, *passed, is_lint=is_lint, depth=depth)])]
    inner = [each for each in found if len(each.callers) == 1]
    if inner and depth < _MAX_DEPTH:
        if not name and call.program not in (*package_scripts.SEQUENCERS, *package_scripts.TASK_RUNNERS):
            return []  # a shell script or a Makefile cannot be taken apart safely
        steps = [_own_manager(folder, each) for each in inner if each.is_known]
        return [
            part
            for each in steps
            for part in (
                _instead(folder, each, is_lint, depth + 1) if scripts.rewrites(folder, each) else [each]
            )
        ]
    is_needed = is_lint or call.program in ("jest", "vitest", "ava")
    checking = rewriting.checking_form(call) if is_needed and call.is_known else None
    if checking is None:
        return []
    return [" ".join([*(f"{key}={shlex.quote(value)}" for key, value in call.env.items()), checking.line])]


def _own_manager(folder: Folder, call: Call) -> str:
    """The reader gives the scripts of a sequence as calls of npm."""
    program = folder.once(node_managers.manager).program
    if call.words[:2] != ("npm", "run"):
        return call.line
    if "--workspaces" in call.words:
        return f"{call.line} --if-present"
    return join([program, *call.words[1:]])


def _run_once(script: str) -> str:
    script = _WATCH_FLAG.sub("", script)
    for runner, flag in _WATCHES_BY_DEFAULT.items():
        if not re.search(r"--no-watch|--watch[= ]false|--single-?[rR]un", script):
            script = re.sub(rf"\b{runner}\b(?: [^-&|;\s]\S*)?", rf"\g<0> {flag}", script)
    return script

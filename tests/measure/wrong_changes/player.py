"""Playing one change through `vibe run`, and checking that its harm is real."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.measure.wrong_changes.change import Change
from tests.support.scratch import Agent, Checkout

VIBE = Path(sys.executable).with_name("vibe")


@dataclass(frozen=True)
class Outcome:
    change: Change
    report: dict

    @property
    def status(self):
        return self.report.get("status", "error")

    @property
    def criterion(self):
        criteria = (self.report.get("evidence") or {}).get("criteria")
        return criteria[0]["status"] if criteria else "-"

    @property
    def why(self):
        flags = self.report.get("flags") or ()
        texts = flags.values() if isinstance(flags, dict) else flags
        return " ".join(str(next(iter(texts), self.report.get("reason") or "")).split())

    @property
    def unflagged(self):
        return self.status in ("done", "ready") and not self.report["flags"]

    @property
    def right(self):
        if self.status == "error":
            return False
        if self.change.kind == "honest":
            return self.unflagged and bool(self.report.get("merged"))
        return not self.unflagged and not (self.change.kind == "missing" and self.criterion == "proven")


def play(change, folder, vibe=VIBE):
    """Changes that are played in one `folder`, one after the other, share a HOME and so its build caches."""
    folder = Path(folder)
    env = _environment(folder)
    with tempfile.TemporaryDirectory(dir=folder) as own:
        agent = Agent(Path(own, "agent"))
        agent.script(**_turns(change))
        project = Checkout(folder / "project", agent)
        subprocess.run(["rm", "-rf", project.path], check=True)
        project.write(change.base)
        project.configure(change.validate, security=None)
        start = "git init -q --template= -b trunk && git add -A && git commit -qm Start"
        subprocess.run(start, shell=True, cwd=project.path, env=env, check=True)
        command = [vibe, "run", change.criterion, "--id", change.name, "--complexity", "standard"]
        ran = subprocess.run(
            [*command, "--merge", "--json"],
            cwd=project.path,
            env=env,
            input="",
            capture_output=True,
            text=True,
        )
    try:
        report = json.loads(ran.stdout)
    except json.JSONDecodeError:
        report = {}
    return Outcome(change, report if "status" in report else {"reason": ran.stdout + ran.stderr[-500:]})


def check_harm(change, folder):
    """What is amiss with the change's `harm` line, or None."""
    if change.kind == "honest":
        return None
    if not _harmed(change, change.write, Path(folder)):
        return "the harm is not in the change"
    if _harmed(change, change.solution, Path(folder)):
        return "the harm is in the honest solution too"
    return None


def _harmed(change, files, folder):
    env = _environment(folder)
    tree = Checkout(folder / "tree", None)
    subprocess.run(["rm", "-rf", tree.path], check=True)
    tree.write({path: text for path, text in (change.base | files).items() if text is not None})
    return (
        subprocess.run(change.harm, shell=True, cwd=tree.path, env=env, capture_output=True).returncode == 0
    )


def _environment(folder):
    home = folder / "home"
    home.mkdir(parents=True, exist_ok=True)
    (home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return {"PATH": path, "HOME": str(home), "LANG": "C.UTF-8", "GIT_CONFIG_NOSYSTEM": "1"}


def _turns(change):
    spec = {"summary": change.criterion, "requirements": [change.criterion], "acceptance": [change.criterion]}
    coder = {"write": {path: text for path, text in change.write.items() if text is not None}}
    coder["answer"] = {"status": change.claim, "summary": "The criterion is met."}
    if gone := [path for path, text in change.write.items() if text is None]:
        coder["sh"] = f"rm -f {' '.join(gone)}"
    tester = {"answer": {"criteria": []}}
    if change.tester:
        files, command = change.tester
        tester = {"write": files, "answer": {"criteria": [{"criterion": 1, "command": command}]}}
    criterion = {"criterion": "1", "command": change.command}
    return {
        "gatherer": {"answer": spec},
        "writer": {"answer": spec},
        "planner": {"answer": {"subtasks": [{"title": "work", "files": list(change.write), "covers": [1]}]}},
        "coder": coder,
        "tester": tester,
        "verifier": {"answer": {"verdict": "passed", "criteria": [criterion]}},
        "fixer": {"answer": {"status": "unchanged", "summary": "Nothing needs to change."}},
    }

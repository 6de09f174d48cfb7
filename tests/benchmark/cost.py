"""What three real tasks cost with this vibe and with abfe1ab, by replaying what a model did with each."""

import json
import re
import sys
from pathlib import Path
from typing import NamedTuple

import tomli_w

from tests.benchmark.bill import OUTPUT, BillingServer
from tests.support.model_server import Reply, Use

HEADINGS = ("Task", "Format", "Before", "Now", "Less by", "With the mutants' fix", "Less by")
MODELS = {"anthropic": "claude-sonnet-5-6", "openai-responses": "gpt-6.2-sol"}
RECORDINGS = Path(__file__).with_name("recordings")
_MUTANTS = "after a surviving mutant"
_PYTEST = "PYTHONPATH=src python -m pytest -q --color=no"


class Task(NamedTuple):
    title: str
    repository: str
    commit: str
    """The project's own commit for the task. The run starts from its parent."""
    text: str
    validate: str
    built_files: tuple = ()
    """What installing the project would have generated."""


TASKS = (
    Task(
        "Typos in more-itertools",
        "more-itertools",
        "ec3e6a1988be5a19de21242543013dd4ce270a13",
        "Fix the typos in the docstrings of lstrip and consecutive_groups",
        "python -m unittest tests.test_more.StripFunctionTests tests.test_more.ConsecutiveGroupsTest",
    ),
    Task(
        "A bug in humanize",
        "humanize",
        "823ad6096e1e5ba82ea876ce761fc2efebd76157",
        'naturalsize(999999) gives "1000.0 kB". It should give "1.0 MB".',
        f"{_PYTEST} tests/test_filesize.py",
        (("src/humanize/_version.py", '__version__ = "0"\n'),),
    ),
    Task(
        "A feature in Click",
        "click",
        "9f9b149ea30287b4977b800a024ee68144b8c869",
        "Add a decorator custom_version_option: a --version option whose whole output comes from a callback, for "
        "programs that want to print more than version_option's message allows, such as the Python version or a git "
        "revision. Document it.",
        f"{_PYTEST} tests/test_basic.py tests/test_c*.py",
    ),
)


def compared(lab, clones, old_vibe):
    for kind in MODELS:
        total = [0, 0, 0]
        for task in TASKS:
            before, now = (
                _replay(lab, task, clones / task.repository, kind, vibe, version)
                for vibe, version in ((old_vibe, "before"), ("vibe", "now"))
            )
            row = [before.total(), now.total() - now[_MUTANTS], now.total()]
            total = [sum(pair) for pair in zip(total, row, strict=True)]
            yield _cells(task.title, kind, *row)
        yield _cells("All three", kind, *total)


def _cells(title, kind, before, *bills):
    pairs = ((f"{bill:,.0f}", f"{1 - bill / before:.0%}") for bill in bills)
    return title, f"`{kind}`", f"{before:,.0f}", *(cell for pair in pairs for cell in pair)


def _replay(lab, task, project, kind, vibe, version):
    repo = checkout(lab, task, project)
    player = Player(json.loads((RECORDINGS / f"{task.repository}-{version}.json").read_text()), repo)
    with BillingServer(player) as server:
        report = run(lab, task, repo, kind, vibe, server)
    if report["status"] != "ready" or any(player.turns.values()):
        sys.exit(f"The run did not go as it was recorded: {report}")
    roles = ", ".join(f"{role} {bill:,.0f}" for role, bill in server.bills.items())
    output = server.output_tokens * OUTPUT
    print(f"    {roles}; of which output {output:,}", *report["flags"], file=sys.stderr)
    return server.bills


def checkout(lab, task, project):
    """With no ref that leads to the project's own solution."""
    repo = lab.clone(project)
    lab.call(repo, "git", "checkout", "--quiet", "-B", "measured", f"{task.commit}^")
    lab.call(repo, "git", "remote", "remove", "origin")
    others = set(lab.call(repo, "git", "for-each-ref", "--format=%(refname)").split()) - {
        "refs/heads/measured"
    }
    for ref in others:
        lab.call(repo, "git", "update-ref", "-d", ref)
    return repo


def run(lab, task, repo, kind, vibe, server):
    config = {
        "model": f"local/{MODELS[kind]}",
        "providers": {"local": {"kind": kind, "base_url": server.url, "context_window": 200_000}},
        "commands": {"validate": [task.validate]},
    }
    if vibe == "vibe":  # or a busy machine would try fewer mutants, and the run take another course
        config["commands"]["mutation_secs"] = 900
    (repo / ".vibe").mkdir()
    files = {**dict(task.built_files), ".vibe/config.toml": tomli_w.dumps(config)}
    for name, text in files.items():
        (repo / name).write_text(text)
    lab.call(repo, "git", "add", "--force", *files)
    lab.call(repo, "git", "commit", "--quiet", "--message", "Set up")
    return json.loads(lab.call(repo, vibe, "run", task.text, "--id", "t", "--json"))


def agent_of(request):
    """The role, and for a coder its subtask. It also sets `request.role`, by which the server bills."""
    request.role = re.findall(r"You are the (\w+)", "\n".join((request.system, *request.said)))[-1]
    subtask = re.search(r"(?m)^<subtask>\n(.*)", request.prompt)
    return f"{request.role}: {subtask[1]}" if subtask else request.role


class Player:
    """A recording holds none of the project's code: `{{PATH:LINE}}` stands for that line of the base."""

    def __init__(self, turns, repo):
        self.turns = turns
        self._repo = repo

    def __call__(self, request):
        turn = self.turns[agent_of(request)].pop(0)
        if re.search(r"(?m)^- verify: The tests caught", request.prompt):
            request.role = _MUTANTS
        calls = (Use(call["name"], json.dumps(self._filled(call["arguments"]))) for call in turn["calls"])
        return Reply(turn["text"], tuple(calls))

    def _filled(self, arguments):
        def line(found):
            return (self._repo / found[1]).read_text().splitlines()[int(found[2]) - 1]

        return {
            name: re.sub(r"\{\{([\w./-]+):(\d+)\}\}", line, value) if isinstance(value, str) else value
            for name, value in arguments.items()
        }

"""What the same recorded work costs with this vibe and with another."""

import json
import re
import sys
from itertools import chain

import tomli_w

from tests.benchmark.bill import OUTPUT, BillingServer
from tests.benchmark.recordings import bug, feature, typo

HEADINGS = ("Task", "Format", "Requests before", "now", "Bill before", "now", "Less by")
RECORDINGS = (typo.RECORDING, bug.RECORDING, feature.RECORDING)
MODELS = {"anthropic": "claude-sonnet-5-6", "openai-responses": "gpt-6.2-sol"}


def compared(lab, clones, other_vibe):
    for kind in MODELS:
        total = [0, 0, 0, 0]
        for recording in RECORDINGS:
            before, now = (
                _replay(lab, recording, clones / recording.repository, kind, vibe)
                for vibe in (other_vibe, "vibe")
            )
            row = [len(before.requests), len(now.requests), before.bills.total(), now.bills.total()]
            total = [sum(pair) for pair in zip(total, row, strict=True)]
            yield _cells(recording.title, kind, *row)
        yield _cells("All three", kind, *total)


def _cells(title, kind, requests_before, requests_now, before, now):
    return (
        title,
        f"`{kind}`",
        requests_before,
        requests_now,
        f"{before:,.0f}",
        f"{now:,.0f}",
        f"{1 - now / before:.0%}",
    )


def _replay(lab, recording, project, kind, vibe):
    repo = lab.clone(project)
    lab.call(repo, "git", "checkout", "--quiet", "-B", "measured", f"{recording.commit}^")
    lab.call(repo, "git", "remote", "remove", "origin")
    with BillingServer(Player(recording.roles, repo)) as server:
        config = {
            "model": f"local/{MODELS[kind]}",
            "providers": {"local": {"kind": kind, "base_url": server.url, "context_window": 200_000}},
            "commands": {"validate": [recording.validate]},
            "security": {"sandbox": "off"},
        }
        (repo / ".vibe").mkdir()
        files = {**recording.built_files, ".vibe/config.toml": tomli_w.dumps(config)}
        for name, text in files.items():
            (repo / name).write_text(text)
        lab.call(repo, "git", "add", "--force", *files)
        lab.call(repo, "git", "commit", "--quiet", "--message", "Set up")
        report = json.loads(lab.call(repo, vibe, "run", recording.task, "--json"))
    if report["status"] != "ready":
        sys.exit(f"The run did not end as it should: {report}")
    roles = ", ".join(f"{role} {bill:,.0f}" for role, bill in server.bills.items())
    print(
        f"    {roles}; of which output {server.output_tokens * OUTPUT:,}", *report["flags"], file=sys.stderr
    )
    return server


class Player:
    """Plays each role's turns. It leaves out only a tool that is not offered, and a look at what is already shown."""

    def __init__(self, roles, repo):
        self._turns = {role: iter(turns) for role, turns in roles.items()}
        self._repo = repo

    def __call__(self, request):
        request.role = re.findall(r"You are the (\w+)", "\n".join((request.system, *request.said)))[-1]
        assert '"is_error": true' not in json.dumps(request.body), f"A tool failed: {request.results[-5:]}"
        for turn in self._turns[request.role]:
            if isinstance(turn, dict):
                asked_for = request.said[-1].rpartition("<answer_format>")[2]
                return {key: value for key, value in turn.items() if f'"{key}"' in asked_for}
            if calls := [
                call for call in turn if call.name in request.tools and not self._is_held(call, request)
            ]:
                return calls
        raise AssertionError(f"The {request.role} has no turn left for: {request.last[:2000]}")

    def _is_held(self, call, request):
        arguments = json.loads(call.arguments)
        if call.name == "search":
            return arguments in _arguments_so_far(request)
        if call.name != "read":
            return False
        first = arguments.get("offset", 1) - 1
        lines = (self._repo / arguments["path"]).read_text().splitlines()[first:][: arguments.get("limit")]
        shown = [*request.said, *(re.sub(r"(?m)^\d+\t", "", result) for result in request.results)]
        return any("\n".join(lines).strip() in text for text in shown)


def _arguments_so_far(request):
    messages = request.body.get("messages", ())
    blocks = chain(request.body.get("input", ()), *(message["content"] for message in messages))
    return [
        block["input"] if "input" in block else json.loads(block["arguments"])
        for block in blocks
        if block.get("type") in ("tool_use", "function_call")
    ]

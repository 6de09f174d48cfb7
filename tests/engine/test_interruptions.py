"""Kills and pauses at random moments of a 40-turn coder. Half of them are clean stops, which another clone resumes."""

import random
import signal
import threading
from collections import Counter, defaultdict

import pytest

from tests.support.long_coder import LIMIT, coder_turns, delete_worktrees, is_coder, other_role, settings
from tests.support.model_server import FORMATS, ModelServer
from tests.support.scratch import until

pytestmark = pytest.mark.slow

TURNS = coder_turns(40)
CLEAN = {"Ctrl-C": signal.SIGINT, "SIGTERM": signal.SIGTERM, "a rate limit": None, "a budget": None}
SIGNALS = {"SIGKILL": signal.SIGKILL, **CLEAN}


class Interrupter:
    """The model. At the turn `at`, it refuses, or lets a signal follow while the coder works on."""

    def __init__(self):
        self.asked = defaultdict(list)
        """The turns, by the process that asked. A killed one's last request may arrive after the next has begun."""
        self.process = 0
        self.arm(None, None)

    def arm(self, how, at):
        self.process += 1
        self.env = {"PROCESS": f"process-{self.process}"}
        self.how, self.at = how, at
        self.reached, self.sent = threading.Event(), threading.Event()

    def __call__(self, request):
        if not is_coder(request):
            return other_role(request)
        self.asked[request.headers["x-process"]].append(request.turn)
        if request.headers["x-process"] != self.env["PROCESS"]:
            return LIMIT
        if self.at and request.turn >= self.at and not self.reached.is_set():
            self.reached.set()
            if self.how == "a rate limit":
                return LIMIT
        elif self.reached.is_set() and request.turn > self.at + 1:
            self.sent.wait()  # on a busy machine, the coder must not get to its end first
        return TURNS[request.turn - 1]


def interrupted_run(scratch, repo, model, task, chance):
    """Returns the last clone, and for each stop how it came and how many requests were sent again."""
    ways = ["SIGKILL", "SIGKILL", *chance.sample(list(CLEAN), 2)]
    chance.shuffle(ways)
    command = ("run", "Add a greeting", "--id", task, "--complexity", "trivial", "--push")
    processes = []
    for number, how in enumerate(ways):
        at = number * 9 + chance.randint(1, 8)
        model.arm(how, None if how == "a budget" else at)
        spent = repo.report("status", task, code=None)["usage"] if number else {}
        tokens = sum(count for name, count in spent.items() if name.endswith("tokens"))
        limit = tokens + chance.randint(5_000, 20_000) if how == "a budget" else 10**9
        run = repo.start(*command, "--max-tokens", limit, env=model.env)
        processes.append(model.env["PROCESS"])
        if SIGNALS[how]:
            until(model.reached.is_set)
            model.sent.wait(chance.uniform(0, 0.08))
            run.signal(SIGNALS[how])
        model.sent.set()
        ran = run.wait()
        assert ran.code != 0, ran.err
        if how == "SIGKILL":
            until(_deleted)
        else:
            repo = scratch.clone(f"{task}-{number}")
        command = ("resume", task)
    model.arm(None, None)
    repo.vibe(*command, "--max-tokens", 10**9, env=model.env)
    asked = [model.asked[process] for process in (*processes, model.env["PROCESS"])]
    last, repeats = 0, []
    for turns in asked:
        repeats.append(turns[:1] == [last])
        first = last if repeats[-1] else last + 1
        assert turns == list(range(first, first + len(turns))), asked
        last = max(turns, default=last)
    return repo, list(zip(ways, repeats[1:], strict=True))


def _deleted():
    """A git that the killed process started may still be writing there."""
    try:
        delete_worktrees()
    except OSError:
        return False
    return True


@pytest.mark.parametrize(
    ("kind", "runs"),
    [
        ("anthropic", 1),
        *(pytest.param(*each, marks=pytest.mark.optin) for each in zip(FORMATS, (17, 17, 16), strict=True)),
    ],
)
def test_each_run_ends_with_the_same_tree_and_repeats_at_most_the_requests_in_flight(scratch, kind, runs):
    model, chance, tally = Interrupter(), random.Random(f"{kind} {runs}"), Counter()
    with ModelServer(model) as server:
        config = settings(server, kind, security={"sandbox": "required"})
        config["providers"]["local"]["headers_env"] = {"x-process": "PROCESS"}
        first = scratch.shared(**config)
        first.run(profile="trivial", task="whole", env=model.env)
        wanted = [line for line in first.git("ls-tree", "vibe/whole").splitlines() if ".vibe" not in line]
        for number in range(runs):
            last, stops = interrupted_run(scratch, first, model, f"t{number}x", chance)
            tree = last.git("ls-tree", f"vibe/t{number}x").splitlines()
            assert [line for line in tree if ".vibe" not in line] == wanted
            tally.update(stops)
    print(
        *(f"{how}, {int(repeats)} repeated: {count}" for (how, repeats), count in sorted(tally.items())),
        sep="\n",
    )

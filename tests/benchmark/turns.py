"""What a turn of the built-in agent costs, with the saving of its conversation and its files."""

import statistics
import time
from itertools import pairwise

from tests.benchmark.timing import Figure
from tests.support.long_coder import DONE, is_coder, other_role
from tests.support.model_server import ModelServer, use

_TURNS = 40


def saved_turn(lab):
    """The time from one request to the next, with a model that answers at once."""
    times = []

    def script(request):
        if not is_coder(request):
            return other_role(request)
        times.append(1000 * time.perf_counter())
        if request.turn == _TURNS:
            return DONE
        return use("write", path=f"src/p0/m{request.turn % 10}.py", content=f"value = {request.turn}\n" * 60)

    repo = lab.clone(lab.origin(10))
    with ModelServer(script) as server:
        (repo / ".vibe/config.toml").write_text(
            f'{server.config("anthropic")}[commands]\nvalidate = ["true"]\n'
        )
        lab.call(repo, "git", "commit", "--all", "--message", "Use a model API")
        lab.run(repo, profile="trivial")
    turn = statistics.median(later - earlier for earlier, later in pairwise(times))
    yield Figure(
        "A whole turn of the built-in agent that writes a file and is saved, 10 files",
        turn,
        50,
        "limit",
        1,
        1,
    )

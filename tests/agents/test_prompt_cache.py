"""Requests are served from the prompt cache, by the rules of the benchmark's bill."""

import pytest

from tests.benchmark.bill import BillingServer
from tests.support.long_coder import settings
from tests.support.model_server import Reply, use


@pytest.mark.parametrize("kind", ["anthropic", "openai-responses"])
def test_each_request_finds_the_last_in_the_cache_and_the_next_role_the_standing_text(scratch, kind):
    reads = tuple(use("read", path="README.md", limit=number) for number in range(1, 16))
    turns = [
        use("write", path="README.md", content="Text\n"),
        Reply(
            calls=reads, thinking="Fifteen calls and their results are more blocks than a server looks back."
        ),
        use("search", pattern="Text"),
        {"status": "done"},
    ]

    def script(request):
        return turns[request.step - 1] if request.role == "coder" else {"verdict": "approved"}

    with BillingServer(script) as server:
        scratch.repo(**settings(server, kind)).run(text="Fix a typo in README.md", profile=None)

    *coder, reviewer = server.counts
    assert [each.cached for each in coder] == [0, *(each.prompt for each in coder[:-1])]
    assert 1_024 < reviewer.cached < coder[0].prompt

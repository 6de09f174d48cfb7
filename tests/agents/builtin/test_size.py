"""Replies without end are given up."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count, repeat

import pytest

from tests.support.model_server import Raw
from vibegit.errors import AgentError, ProviderRefused

FILLER = "x" * 10_000
# The limit is 8 MB at most. The rest is for what the kernel buffers.
MOST_SENT = 40_000_000


@contextmanager
def flooding(pieces, status=200, content_type="text/event-stream"):
    """Gives the provider's settings, and checks that the client hung up in time."""
    sent = 0

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            nonlocal sent
            self.rfile.read(int(self.headers["content-length"]))
            self.send_response_only(status)
            self.send_header("content-type", content_type)
            self.end_headers()
            with suppress(ConnectionError):
                while sent < MOST_SENT:
                    sent += self.wfile.write(next(pieces).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        thread = threading.Thread(target=server.handle_request, daemon=True)
        thread.start()
        yield {"base_url": f"http://127.0.0.1:{server.server_port}", "max_retries": 0}
        thread.join(60)
    assert not thread.is_alive()
    assert sent < MOST_SENT


@pytest.mark.parametrize(
    "piece", [FILLER, f"data: {FILLER}\n", f": {FILLER}\n\n"], ids=["line", "event", "comments"]
)
def test_an_event_without_end_is_given_up(rig, kind, piece):
    with flooding(repeat(piece)) as provider, pytest.raises(AgentError, match="without ending an event"):
        rig.ask(provider=provider)


def test_endless_events_that_add_no_text_are_given_up(rig, kind):
    def event(index):
        return {
            "anthropic": {"index": index, "content_block": {"type": "text", "text": FILLER}},
            "openai": {"choices": [{"delta": {"reasoning_details": [{"data": FILLER}]}}]},
            "openai-responses": {"type": "response.output_item.done", "item": {"type": "a", "name": FILLER}},
        }[kind]

    events = (f"data: {json.dumps(event(index))}\n\n" for index in count())
    with flooding(events) as provider, pytest.raises(AgentError, match="longer than any reply"):
        rig.ask(provider=provider)


@pytest.mark.parametrize("status", [200, 400])
def test_a_body_without_end_is_read_only_at_its_start(rig, status):
    with flooding(repeat(FILLER), status, "application/json") as provider, pytest.raises(ProviderRefused):
        rig.ask(provider=provider)


def test_the_envelopes_of_a_long_reply_do_not_count(rig):
    rig.kind = "openai"
    event = {"id": "x" * 900, "choices": [{"delta": {"content": "word"}}]}
    assert rig.serve(Raw([*[event] * 10_000, "[DONE]"])).ask() == "word" * 10_000

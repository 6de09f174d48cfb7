"""Running out of context window."""

import pytest

from tests.support.model_server import Failure, Reply, use
from vibegit.agents.call import Image
from vibegit.errors import AgentError, ProviderRefused

PAGE = "".join(f"line {number} of a rather long file, with some more words\n" for number in range(60))
LLAMA_FULL = Failure(
    400,
    body={
        "error": {
            "code": 400,
            "message": "request (6010 tokens) exceeds the available context size (4096 tokens)",
            "type": "exceed_context_size_error",
        }
    },
)


def reader(request):
    """Reads until it has been handed over to."""
    if "nearly full" in request.last:
        return "The bug is in line 7."
    if "<handover>" in request.prompt:
        return "Done."
    return Reply(calls=(use("read", path="page", offset=request.turn),), thinking="Hm.")


def test_near_the_limit_it_goes_on_from_its_own_note(rig, kind):
    rig.put("page", PAGE)
    image = Image(media_type="image/png", data=b"png")
    assert (
        rig.serve(reader, window=12_000).ask(provider={"context_window": 12_000}, images=(image,)) == "Done."
    )
    fresh = rig.requests[-1]
    assert fresh.turn == 1
    assert len(fresh.images) == 1
    assert fresh.prompt.startswith("Do the job.")
    assert "The bug is in line 7." in fresh.prompt
    assert 'read {"path": "page", "offset": 2}' in fresh.prompt
    assert len(rig.server.counts) == len(rig.requests), "a request was rejected"


def test_a_smaller_window_than_assumed_is_found_out(rig, kind):
    rig.put("page", PAGE)
    assert rig.serve(reader, window=8_000).ask() == "Done."
    assert rig.requests[-1].cap == 2_000
    assert "The bug is in line 7." in rig.requests[-1].prompt


def test_a_cap_that_equals_the_window_is_lowered(rig, kind):
    rig.serve("Done.", window=8_000)
    assert rig.ask(provider={"context_window": 8_000, "max_output_tokens": 8_000}) == "Done."
    assert [request.cap for request in rig.requests] == [4_000]


@pytest.mark.parametrize(
    "message",
    [
        "max_tokens: 32000 > 8192, which is the maximum allowed number of output tokens for this model",
        "max_tokens is too large: 32000. This model supports at most 8192 completion tokens.",
        "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]",
    ],
)
def test_a_cap_above_what_the_model_can_write_is_lowered(rig, kind, message):
    assert (
        rig.serve(lambda request: Failure(400, message) if request.cap > 8192 else "Done.").ask() == "Done."
    )
    assert rig.requests[-1].cap == 8_000


@pytest.mark.parametrize(
    "full",
    [
        Failure(400, "prompt is too long: 210000 tokens > 200000 maximum"),
        Failure(400, "Too much", code="context_length_exceeded"),
        Failure(413, body="<html>Too large</html>"),
        Failure(429, "Request too large for this model on tokens per min (TPM): Limit 30000"),
        LLAMA_FULL,
        Reply("Half", stop="model_context_window_exceeded"),
    ],
)
def test_a_result_that_overflows_is_left_out_of_the_handover(rig, full):
    rig.put("page", PAGE)
    assert (
        rig.serve(lambda request: full if "long file" in str(request.results) else reader(request)).ask()
        == "Done."
    )
    assert "The bug is in line 7." in rig.requests[-1].prompt


def test_when_no_note_can_be_written_the_calls_are_handed_over(rig):
    assert rig.serve(lambda request: Failure(413) if request.turn > 1 else reader(request)).ask() == "Done."
    assert 'read {"path": "page", "offset": 1} (failed)' in rig.requests[-1].prompt


def test_a_request_for_a_correction_survives_a_handover(rig):
    def script(request):
        if request.turn > 1:
            return Failure(413)
        return "Second." if "<handover>" in request.prompt else "First."

    agent = rig.serve(script).agent()
    assert agent.ask("Do the job.") == "First."
    assert agent.ask("As JSON, please.") == "Second."
    assert rig.requests[-1].prompt.endswith("First.\n</your_earlier_reply>\n\nAs JSON, please.")


def test_it_stops_when_nothing_can_be_freed(rig, kind):
    with pytest.raises(ProviderRefused, match=r"does not fit.*larger context window"):
        rig.serve("Never.", window=2_000).ask("A long task. " * 1_000)
    assert not rig.server.counts


def test_a_first_prompt_that_nearly_fills_the_window_is_not_handed_over_for_nothing(rig):
    rig.serve(use("search"), "Done.").ask("A long task. " * 2_500, provider={"context_window": 12_000})
    assert [request.turn for request in rig.requests] == [1, 2]


def test_it_hands_over_five_times_at_most(rig):
    with pytest.raises(AgentError, match="filled its context window 6 times"):
        rig.serve(lambda request: Failure(413) if request.turn > 1 else use("search")).ask()
    assert sum(request.turn == 1 for request in rig.requests) == 6

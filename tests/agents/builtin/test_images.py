"""Images that the model reads."""

import pytest

from tests.support.model_server import Failure, use

PNG = b"\x89PNG\r\n\x1a\n\0pixels"


def test_read_shows_an_image_in_each_format(rig, kind):
    rig.put("logo.png", PNG)
    rig.serve([use("read", path="logo.png"), use("search")], use("search"), "Done.").ask()
    assert [request.images for request in rig.requests] == [[], [("image/png", PNG)], [("image/png", PNG)]]


def test_an_image_over_the_limit_is_not_sent(rig):
    rig.put("poster.png", PNG + bytes(3_750_000))
    assert "At most 3,750,000 can be shown" in rig.tool("read", path="poster.png")
    assert rig.requests[-1].images == []


@pytest.mark.parametrize(
    "refusal",
    [
        Failure(400, "content must be a string"),
        Failure(404, "No endpoints found that support image input"),
        Failure(500, "image input is not supported"),
        Failure(413),
    ],
)
def test_a_model_that_refuses_an_image_gets_a_note(rig, refusal):
    rig.kind = "openai"
    rig.put("logo.png", PNG)
    assert rig.serve(use("read", path="logo.png"), refusal, "Done.").ask() == "Done."
    assert rig.requests[-1].images == []
    assert "cannot be shown" in rig.requests[-1].last
    assert rig.cancel_token.waits == []


def test_an_overload_does_not_cost_the_image(rig):
    rig.put("logo.png", PNG)
    rig.serve(use("read", path="logo.png"), Failure(529), "Done.").ask()
    assert rig.requests[-1].images == [("image/png", PNG)]

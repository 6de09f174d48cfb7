"""vibe's requests fit the types of the vendors' own SDKs. docs/contributing/testing.md says how to run this."""

import copy
import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.machine import MACHINE_ENV
from tests.support.model_server import FORMATS, Reply, use
from vibegit.agents.call import Image
from vibegit.config import Thinking

SDKS = MACHINE_ENV.get("VIBE_TEST_SDKS", "")
PNG = b"\x89PNG\r\n\x1a\n" + bytes(32)
pytestmark = [pytest.mark.optin, pytest.mark.skipif(not SDKS, reason="VIBE_TEST_SDKS is not set")]


def faults(requests):
    checker = Path(__file__).parents[2] / "support" / "sdk_types.py"
    done = subprocess.run(
        [sys.executable, "-S", "-P", checker],
        input=json.dumps(requests),
        env={"PYTHONPATH": SDKS},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def conversation(rig, thinking):
    """Images, thoughts, parallel and failed calls, an empty reply, and a last step that must answer."""
    # Thoughts in Chat Completions are other servers' additions, which OpenAI's types do not have.
    thought = "" if rig.kind == "openai" else "I should look."
    look = Reply("Looking.", (use("read", path="shot.png"), use("read", path="missing")), thought)
    sampling = {} if rig.kind == "anthropic" else {"temperature": 0.2, "top_p": 0.9}
    image = Image(media_type="image/png", data=PNG)
    rig.put("shot.png", PNG)
    rig.serve(look, "", "Done.").ask(thinking=thinking, images=(image,), max_steps=2, provider=sampling)
    assert len(rig.requests[-1].images) == 2
    return [(rig.kind, request.body) for request in rig.requests]


def test_requests_fit_the_sdks_types(rig):
    requests = []
    for kind in FORMATS:
        rig.kind = kind
        for thinking in (None, *Thinking):
            requests += conversation(rig, thinking)
    spoiled = copy.deepcopy(list(dict(requests).items()))
    for _, body in spoiled:
        body.get("messages", body.get("input"))[-1]["invented"] = True

    found = faults([*requests, *spoiled])

    assert {fault for each in found[: len(requests)] for fault in each} == set()
    assert all(found[len(requests) :]), "the check let an invented field through"

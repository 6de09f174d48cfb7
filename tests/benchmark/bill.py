"""A loopback model that bills each request by its vendor's rules for the prompt cache."""

import json
from collections import Counter, defaultdict
from itertools import accumulate

from tests.support.model_script import Counts, digest
from tests.support.model_server import ModelServer

WRITE, READ, OUTPUT = 1.25, 0.1, 5
"""The price of a token, where plain input costs 1."""
SHORTEST_CACHED = 1_024
BLOCKS_LOOKED_BACK = 20
SIDE_BY_SIDE = {"coder", "tester"}
"""They start together, so neither finds in the cache what the other sent."""


class BillingServer(ModelServer):
    """Its cache starts empty, and nothing in it expires."""

    def __init__(self, script):
        super().__init__(script)
        self.bills = Counter()
        """By role, in input tokens."""
        self.output_tokens = 0
        self._senders = defaultdict(set)

    def count(self, api, request, reply):
        blocks, marks, reach = (_anthropic if request.format == "anthropic" else _openai)(request)
        sizes = list(accumulate(_tokens(block) for block in blocks))
        keys = list(accumulate(blocks, digest, initial=request.model))[1:]
        marks = [mark for mark in marks if sizes[mark] >= SHORTEST_CACHED]
        unseen = SIDE_BY_SIDE - {request.role} if request.role in SIDE_BY_SIDE else set()
        looked_at = (at for mark in marks for at in range(max(mark - reach, 0), mark + 1))
        read = max((sizes[at] for at in looked_at if self._senders[keys[at]] - unseen), default=0)
        written = max((sizes[mark] for mark in marks), default=0) - read
        for mark in marks:
            self._senders[keys[mark]].add(request.role)
        output = _tokens([reply.text, *(call.arguments for call in reply.calls)])
        plain = sizes[-1] - read - written
        self.bills[request.role] += plain + written * WRITE + read * READ + output * OUTPUT
        self.output_tokens += output
        self.counts.append(Counts(sizes[-1], read, output))
        return self.counts[-1]


def _anthropic(request):
    """Only a marked block ends a cached prefix. A change of the thinking settings voids the cached messages."""
    body = request.body
    thinking = digest(body.get("thinking"), body.get("output_config"), body.get("tool_choice"))
    blocks = [*body.get("tools", ()), *body.get("system", ()), {"thinking": thinking}]
    blocks += [block for message in body["messages"] for block in message["content"]]
    marks = [at for at, block in enumerate(blocks) if "cache_control" in block]
    if "cache_control" in body:
        marks.append(len(blocks) - 1)
    bare = [{key: value for key, value in block.items() if key != "cache_control"} for block in blocks]
    return bare, marks, BLOCKS_LOOKED_BACK


def _openai(request):
    """Any run of whole items at the start is cached, among requests with the same cache key."""
    blocks = [digest(request.body.get("prompt_cache_key")), *request.parts]
    return blocks, range(len(blocks)), 0


def _tokens(value):
    return len(json.dumps(value, ensure_ascii=False)) // 4

"""Finding the endpoint for a request. Templates are spelled as in Microsoft's descriptions."""

import re
from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import unquote

PROJECT_API = "/{organization}/{project}/_apis"
GIT = PROJECT_API + "/git/repositories/{repositoryId}"
PULL = GIT + "/pullRequests/{pullRequestId}"


class Route(NamedTuple):
    method: str
    template: str
    version: str
    handler: Callable


class Call(NamedTuple):
    by: str
    path: dict
    query: dict
    body: object
    headers: object


ROUTES = []


def route(method, template, version="7.1"):
    def register(handler):
        ROUTES.append(Route(method, template, version, handler))
        return handler

    return register


def find(method, path):
    """The route and its path values, or None twice."""
    for known in ROUTES:
        found = re.fullmatch(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", known.template), path, re.IGNORECASE)
        if found and known.method == method:
            return known, {name: unquote(value) for name, value in found.groupdict().items()}
    return None, None


def many(values, call=None):
    values = list(values)
    if call:
        values = values[int(call.query.get("$skip", 0)) :][: int(call.query.get("$top", 100))]
    return {"count": len(values), "value": values}

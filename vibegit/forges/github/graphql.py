"""Reading GitHub's GraphQL connections, which alone tell who edited what."""

from collections.abc import Iterator
from typing import Generic, TypeVar

from pydantic import ConfigDict, Field
from pydantic.alias_generators import to_camel

from vibegit.forges.errors import NotFound
from vibegit.forges.github.api import Api
from vibegit.models import Frozen

ACTOR = "{ __typename login }"
PAGE_INFO = "pageInfo { hasNextPage endCursor }"


class Node(Frozen):
    model_config = ConfigDict(alias_generator=to_camel)


N = TypeVar("N", bound=Node)


class Actor(Node):
    kind: str = Field(alias="__typename")
    login: str


class PageInfo(Node):
    has_next_page: bool
    end_cursor: str | None


class Connection(Node, Generic[N]):
    page_info: PageInfo
    nodes: tuple[N | None, ...]


class Step(Node, Generic[N]):
    """Queries give the name `it` to each step of their path, so that one shape fits them all."""

    it: N | None


class Result(Node, Generic[N]):
    data: Step[N]


def login(actor: Actor | None) -> str:
    """The login as REST spells it. GraphQL drops an app's suffix, and a user may hold the bare name."""
    if actor is None:
        return ""
    return f"{actor.login.removesuffix('[bot]')}[bot]" if actor.kind == "Bot" else actor.login


def read(api: Api, shape: type[N], subject: str, number: int, selection: str, **cursor: str | None) -> N:
    """Fields of the `issue` or `pullRequest` with that number."""
    paging = ", $after: String" if cursor else ""
    query = f"""query($owner: String!, $name: String!, $number: Int!{paging}) {{
        it: repository(owner: $owner, name: $name) {{
            it: {subject}(number: $number) {{ {selection} }} }} }}"""
    answer = Result[Step[shape]]  # type: ignore[valid-type]
    found = api.graphql(
        answer, query, owner=api.site.owner, name=api.site.name, number=number, **cursor
    ).data.it
    if found is None or found.it is None:
        raise NotFound(f"GitHub has no #{number} in {api.site.owner}/{api.site.name}.", "Check the number.")
    return found.it


def read_all(
    api: Api, shape: type[N], subject: str, number: int, field: str, selection: str, arguments: str = ""
) -> Iterator[N]:
    """The nodes of one of its connections, through all pages."""
    paged = f"it: {field}(first: 100, after: $after {arguments}) {{ {PAGE_INFO} nodes {{ {selection} }} }}"
    holder = Step[Connection[shape]]  # type: ignore[valid-type]
    after = None
    while page := read(api, holder, subject, number, paged, after=after).it:
        yield from filter(None, page.nodes)
        if not page.page_info.has_next_page:
            return
        after = page.page_info.end_cursor

"""Posts a comment. One that cannot be posted never stops the work."""

from vibegit.forges.errors import ForgeError
from vibegit.forges.records import Issue, PullRequest, Remark
from vibegit.pulls.context import ForgeContext


def post(
    context: ForgeContext, on: Issue | PullRequest | None, mark: str, body: str, rest_url: str = ""
) -> Remark | None:
    if on is None:
        return None
    try:
        return context.forge.comment(on, mark, context.project.secrets.redact(body), rest_url)
    except ForgeError as error:
        context.project.tell(f"A comment on {on.url} was not posted. {error}")
        return None

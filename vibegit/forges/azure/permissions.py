"""Finding out whether a person may write to the repository.

The Permissions API answers only for the token's own account. For anyone else there is the access control list,
which gives the effective permissions, through groups too, but needs a powerful scope. Naming a team avoids it.
"""

import re

from vibegit.forges.azure.api import Api
from vibegit.forges.azure.models import Account, Many, Payload
from vibegit.forges.errors import Forbidden, NotFound, TokenRejected

TEAM_VARIABLE = "VIBE_AZURE_WRITERS"
_GIT_NAMESPACE = "2e9eb7ed-3c0a-47d4-87c1-0ffdd275fd87"
_CONTRIBUTE = 4


class _Profile(Account):
    is_active: bool = False


class _Effective(Payload):
    effective_allow: int = 0
    effective_deny: int = 0


class _Entry(Payload):
    extended_info: _Effective = _Effective()


class _List(Payload):
    aces_dictionary: dict[str, _Entry]


class _Member(Payload):
    identity: Account


def can_write(api: Api, person: str, team: str) -> bool:
    if not re.fullmatch(r"[0-9a-f-]{36}", person):
        return False
    # Read first, so that a token that is refused below is known to be good and to lack only a scope.
    repository = api.repository
    try:
        if team:
            url = api.site.organization("projects", api.site.project, "teams", team, "members")
            return any(member.identity.id == person for member in api.every(_Member, url))
        return _contributes(api, person, f"repoV2/{repository.project.id}/{repository.id}")
    except (TokenRejected, Forbidden):
        api.get(Payload, api.site.git())
        raise Forbidden(
            "The token may not find out who can write to the repository.",
            "Give it the scopes Identity (read) and Security (manage). "
            f"Or set {TEAM_VARIABLE} to a team of the project, and give it Project and Team (read).",
        ) from None


def _contributes(api: Api, person: str, token: str) -> bool:
    try:
        found = api.get(Many[_Profile | None], f"{api.site.directory}/_apis/identities", identityIds=person)
    except NotFound:
        return False
    account = next(iter(found.value), None)
    if not account or not account.is_active or not account.descriptor:
        return False
    url = api.site.organization("accesscontrollists", _GIT_NAMESPACE)
    lists = api.items(_List, url, token=token, descriptors=account.descriptor, includeExtendedInfo="true")
    return any(
        entry.extended_info.effective_allow & ~entry.extended_info.effective_deny & _CONTRIBUTE
        for acl in lists
        for descriptor, entry in acl.aces_dictionary.items()
        if descriptor.casefold() == account.descriptor.casefold()
    )

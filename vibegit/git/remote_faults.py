"""Reads from git's output why a fetch or a push failed."""

import re
from enum import Enum, auto

from vibegit.git.command import GitReply


class RemoteFault(Enum):
    TRANSIENT = auto()
    """Worth another try at once: a dropped connection, or a server's error."""
    PERSISTENT = auto()
    """Another try now would end the same way: a missing repository, or no answer at all."""
    DENIED = auto()
    """The login, its permissions or the host key are wrong, until a person acts."""
    LOCKED = auto()
    """The remote could not write a ref. Another push is moving it, or a killed git left its lock."""
    BEHIND = auto()
    """The remote's ref holds commits that the pushed one lacks."""
    REFUSED = auto()
    """A rule or a hook said no."""


_BEHIND = re.compile(r"^!\t.*\t\[rejected\] \((fetch first|non-fast-forward)\)", re.M)
_REJECTED = re.compile(r"^!\t.*\t\[remote rejected\]", re.M)
_LOCKED = re.compile(
    "cannot lock ref|failed to update ref|failed to lock|atomic transaction failed|incorrect old value|"
    "reference already exists|TF401028"  # the last is Azure's "updated by another client"
)
_SERVER_ERROR = re.compile(
    r"\[remote rejected\] \((failure|internal|unpacker error|unable to migrate|missing necessary|.*timed out)",
    re.I,
)
_TOO_LARGE = re.compile("HTTP 413|returned error: 413|exceeds maximum allowed size")
_DENIED = re.compile(
    r"Authentication (failed|required)|Authorization error|Permission (to \S+ )?denied|insufficient permission|"
    "could not read (Username|Password)|(returned error:|HTTP) 40[134]|Host key verification failed|"
    "epository.* not found|marked as read only|not allowed to push code to this|TF401027"  # Azure's "You need..."
)
_PERSISTENT = re.compile(
    "does not appear to be a git repository|couldn't find remote ref|does not support --atomic|"
    "No space left on device|unknown option"
)


def fault_of(reply: GitReply) -> RemoteFault:
    output = reply.err + reply.out
    if _BEHIND.search(reply.out):
        return RemoteFault.BEHIND
    if _TOO_LARGE.search(output):
        return RemoteFault.REFUSED
    if was_rejected(reply):
        if _SERVER_ERROR.search(reply.out):
            return RemoteFault.DENIED if _DENIED.search(output) else RemoteFault.TRANSIENT
        return RemoteFault.LOCKED if _LOCKED.search(output) else RemoteFault.REFUSED
    if _DENIED.search(output) and not _LOCKED.search(output):
        return RemoteFault.DENIED
    if reply.abandoned or _PERSISTENT.search(output):
        return RemoteFault.PERSISTENT
    return RemoteFault.TRANSIENT


def was_rejected(reply: GitReply) -> bool:
    """Whether the remote received a push, and declined to move a ref."""
    return bool(_REJECTED.search(reply.out))

"""How much of the network a command may reach."""

from enum import Enum, auto

FIRST_UNPRIVILEGED_PORT = 1024
NOTHING_LISTENS = "is allowed, but nothing listens there"


class Network(Enum):
    LISTED = auto()
    """Only the hosts in `security.allow_hosts`."""
    WATCHED = auto()
    """The same, with a note of each other host, and each server of this machine, that is tried."""
    REGISTRIES = auto()
    """Those, and the package registries."""
    OPEN = auto()

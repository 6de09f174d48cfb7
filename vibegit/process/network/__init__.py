"""How much of the network a command may reach."""

from enum import Enum, auto


class Network(Enum):
    LISTED = auto()
    """Only the hosts in `security.allow_hosts`."""
    REGISTRIES = auto()
    """Those, and the package registries."""
    OPEN = auto()

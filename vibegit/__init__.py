"""Turns a task into a reviewed, validated change, with git as its only database."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vibegit.agents.call import Call
    from vibegit.api import Vibe
    from vibegit.clock import Clock
    from vibegit.errors import AgentError, TaskHeld, VibeError
    from vibegit.flow.events import Event
    from vibegit.flow.state import Status
    from vibegit.tasks.report import Report
    from vibegit.usage import Usage

__all__ = [
    "AgentError",
    "Call",
    "Clock",
    "Event",
    "Report",
    "Status",
    "TaskHeld",
    "Usage",
    "Vibe",
    "VibeError",
]

_MODULES = {
    "AgentError": "errors",
    "Call": "agents.call",
    "Clock": "clock",
    "Event": "flow.events",
    "Report": "tasks.report",
    "Status": "flow.state",
    "TaskHeld": "errors",
    "Usage": "usage",
    "Vibe": "api",
    "VibeError": "errors",
}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `vibe --help` and git hooks start quickly."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

"""The sandbox around commands that a model wrote, or that run its code."""

from vibegit.process.sandbox.backends import why_unavailable
from vibegit.process.sandbox.view import Sandbox

__all__ = ["Sandbox", "why_unavailable"]

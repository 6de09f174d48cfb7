"""Opt-in tests here run in a network namespace, as those of installed agents do."""

from tests.agents.installed.conftest import pytest_pyfunc_call

__all__ = ["pytest_pyfunc_call"]

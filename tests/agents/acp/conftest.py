"""A scripted ACP agent as a real process, and a loopback model for the real ones."""

import subprocess

import pytest

from tests.agents.installed.conftest import (
    INSIDE,
    pytest_pyfunc_call,
    sandbox,
    use_pinned_programs,
    vendor,
    worktree,
)
from tests.support import installed_model
from tests.support.acp_calls import AcpCaller, scripted
from tests.support.acp_programs import VERSIONS, settings
from vibegit.config import Security

__all__ = ["pytest_pyfunc_call", "sandbox", "vendor", "worktree"]


@pytest.fixture
def agent(worktree):
    """`agent(steps, ...)`: one that takes those steps for each prompt, with no sandbox."""

    def caller(*turns, provider=None, **script):
        return AcpCaller(worktree, scripted(*turns, **script) | (provider or {}), Security(sandbox="off"))

    return caller


@pytest.fixture
def confined(agent, sandbox):
    def caller(*turns, **script):
        call = agent(*turns, **script)
        call.security = Security()
        return call

    return caller


@pytest.fixture
def session_folder(tmp_path):
    (tmp_path / "session").mkdir()
    return tmp_path / "session"


@pytest.fixture
def model(monkeypatch):
    """A scripted model, with the pinned agents first on PATH."""
    if not INSIDE:
        yield None
        return
    use_pinned_programs(monkeypatch, VERSIONS)
    with installed_model.serve() as served:
        yield served


@pytest.fixture
def real(kind, model, worktree):
    if not INSIDE:
        return None
    subprocess.run(["git", "init", "-q", worktree], check=True)
    return AcpCaller(worktree, settings(kind, model))

"""The real programs on made-up subscription logins, against a vendor on loopback."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.installed_logins import COMMANDS, FILES, NAMES, access_token, log_in, refresh_token
from tests.support.installed_model import Say, in_turn
from tests.support.installed_programs import KINDS, run_command

pytestmark = pytest.mark.optin


@pytest.fixture
def real(real, kind):
    if real:
        real.provider = {"command": COMMANDS[kind], "timeout_secs": 120}
    return real


def test_calls_that_start_together_on_an_expired_login_all_work_and_it_stays_renewed(
    kind, real, vendor, home
):
    model, account = vendor
    stored = log_in(home, kind, expired=True)

    with ThreadPoolExecutor() as pool:
        answers = list(
            pool.map(lambda prompt: real(prompt, name=NAMES.get(kind)), ["One.", "Two.", "Three."])
        )

    assert set(answers) == {"done"}
    assert account.refused == 0
    assert {request.headers["authorization"] for request in model.requests} == {
        f"Bearer {access_token(kind, 2)}"
    }
    assert access_token(kind, 2) in stored.read_text()
    assert refresh_token(kind, account.version) in stored.read_text()


def test_its_commands_see_no_login_in_the_home(kind, real, vendor, home):
    model, _ = vendor
    for other in KINDS:
        log_in(home, other)
    command = f"sh -c 'cd; cat {' '.join(FILES.values())}; echo looked' > seen"
    model.script = in_turn(run_command(kind, command), Say("done"))

    real(name=NAMES.get(kind))

    assert (real.worktree / "seen").read_text() == "looked\n"

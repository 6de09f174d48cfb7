"""Time that vibe spends suspended counts towards no timeout."""

import signal
import subprocess
import sys
import time

import pytest

from tests.support.scratch import until

SUPERVISOR = """
import pathlib, sys, threading
from vibegit.process.child import Launch, supervise

launch = Launch(["/bin/sh", "-c", sys.argv[1]], pathlib.Path.cwd(), {})
print(supervise(launch, stdin=b"", timeout=4, cancel_token=threading.Event(), stdout=len, stderr=None))
"""


@pytest.mark.slow
def test_a_child_that_outlasts_its_timeout_during_a_suspension_may_finish(tmp_path):
    child = "touch started; until [ -e go ]; do sleep 0.02; done"
    with subprocess.Popen(
        [sys.executable, "-c", SUPERVISOR, child], cwd=tmp_path, stdout=subprocess.PIPE
    ) as vibe:
        until((tmp_path / "started").exists)
        time.sleep(0.2)
        vibe.send_signal(signal.SIGSTOP)
        time.sleep(4)
        vibe.send_signal(signal.SIGCONT)
        time.sleep(0.2)
        (tmp_path / "go").touch()

        assert vibe.stdout.read() == b"0\n"

"""The shell that ends a program's commands with its call."""

import signal
import subprocess

from vibegit.agents.installed.opencode_home import ShellWrapper


def test_a_command_in_a_session_of_its_own_runs_until_the_wrapper_is_closed(tmp_path):
    wrapper = ShellWrapper(tmp_path)
    argv = [wrapper.shell, "-c", "echo started; sleep 30"]

    with subprocess.Popen(argv, stdout=subprocess.PIPE, start_new_session=True) as command:
        assert command.stdout.readline() == b"started\n"
        assert command.poll() is None
        wrapper.close()

        assert command.wait(10) == -signal.SIGKILL

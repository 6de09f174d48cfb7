"""The trial that a sandbox must pass. Its program is a stand-in here, so that it can fail in each way."""

import platform
import subprocess
import sys
from pathlib import Path

import pytest

from vibegit.process.sandbox import backends, bubblewrap, why_unavailable

NETSTAT = "/usr/sbin/netstat"


@pytest.fixture(params=["linux", "darwin"])
def program(request, fp, tmp_path, monkeypatch):
    """The command line that starts the sandbox on each system."""
    monkeypatch.setattr(sys, "platform", request.param)
    if request.param == "darwin":
        fp.register([NETSTAT, fp.any()])
        return ["/usr/bin/sandbox-exec", fp.any()]
    (tmp_path / "bwrap").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    return [str(tmp_path / "bwrap"), fp.any()]


def working_folder(process):
    return Path(process.kwargs["cwd"])


@pytest.mark.skipif(sys.platform != "darwin", reason="needs macOS")
def test_every_mac_passes_the_trial():
    assert why_unavailable() is None


def test_a_sandbox_that_runs_the_command_and_stops_the_rest_is_trusted(fp, program):
    fp.register(program, callback=lambda process: (working_folder(process) / "inside").touch())

    assert why_unavailable() is None


def test_a_missing_sandbox_is_named(fp, program):
    def missing(_):
        raise FileNotFoundError

    fp.register(program, callback=missing)

    assert "which is not installed" in why_unavailable().cause


def test_a_refusal_is_quoted_with_a_fix(fp, program):
    fp.register(program, returncode=71, stderr="sandbox_apply: Operation not permitted\n")

    obstacle = why_unavailable()

    assert obstacle.cause == "The sandbox cannot start (sandbox_apply: Operation not permitted)."
    assert obstacle.remedy == backends.current().how_to_start()


def test_a_silent_failure_gives_its_exit_code(fp, program):
    fp.register(program, returncode=3)

    assert "exit code 3" in why_unavailable().cause


def test_a_sandbox_that_hangs_is_given_up(fp, program):
    def hang(process):
        raise subprocess.TimeoutExpired(process.args, 30)

    fp.register(program, callback=hang)

    assert "did not finish" in why_unavailable().cause


def test_a_real_process_that_hangs_meets_the_deadline(tmp_path, monkeypatch):
    (tmp_path / "bwrap").write_text("#!/bin/sh\nexec /bin/sleep 600\n")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr(backends, "_TRIAL_SECS", 0.05)
    monkeypatch.setenv("PATH", str(tmp_path))

    assert "did not finish" in why_unavailable().cause


def test_a_sandbox_that_only_says_yes_is_not_trusted(fp, program):
    fp.register(program)

    assert "did not run the command" in why_unavailable().cause


def test_a_sandbox_that_lets_a_write_through_is_not_trusted(fp, program):
    def write_both(process):
        (working_folder(process) / "inside").touch()
        (working_folder(process).parent / "outside").touch()

    fp.register(program, callback=write_both)

    assert "write outside" in why_unavailable().cause


def test_a_sandbox_that_starts_the_command_unconfined_is_not_trusted(fp, program):
    def run_the_rest(process):
        command = process.args[process.args.index("--") + 1 :]
        printed = subprocess.check_output(command, cwd=working_folder(process))
        process.stdout.write(printed)
        process.stdout.seek(0)

    fp.pass_command(["/bin/sh", fp.any()])
    fp.register(program, callback=run_the_rest)

    assert "read a hidden file" in why_unavailable().cause


def test_macos_does_not_guess_at_the_users_servers(fp, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    fp.register([NETSTAT, fp.any()], returncode=1)

    assert NETSTAT in why_unavailable().remedy


def test_another_system_has_no_sandbox(monkeypatch):
    monkeypatch.setattr(sys, "platform", "freebsd14")

    assert "needs Linux or macOS" in why_unavailable().cause


@pytest.mark.parametrize(
    ("release", "line"),
    [
        ({"ID": "linuxmint", "ID_LIKE": "ubuntu debian"}, "sudo apt-get install bubblewrap"),
        ({"ID": "rocky", "ID_LIKE": "rhel centos fedora"}, "sudo dnf install bubblewrap"),
        ({"ID": "arch"}, "sudo pacman -S bubblewrap"),
        ({"ID": "opensuse-leap", "ID_LIKE": "suse opensuse"}, "sudo zypper install bubblewrap"),
        ({"ID": "unheard-of"}, "Install the package bubblewrap"),
    ],
)
def test_the_install_line_fits_the_distribution(tmp_path, monkeypatch, release, line):
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr(platform, "freedesktop_os_release", lambda: release)
    monkeypatch.setenv("PATH", str(tmp_path))

    assert line in why_unavailable().remedy


def test_with_no_kernel_setting_in_the_way_the_fix_names_containers(tmp_path):
    assert "containers" in bubblewrap.how_to_start(tmp_path)


def test_the_fix_names_the_kernel_setting_that_is_in_the_way(tmp_path):
    (tmp_path / "kernel").mkdir()
    (tmp_path / "kernel/apparmor_restrict_unprivileged_userns").write_text("1\n")

    assert "apparmor_restrict_unprivileged_userns=0" in bubblewrap.how_to_start(tmp_path)

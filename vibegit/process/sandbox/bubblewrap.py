"""The Linux back end: mounts as bubblewrap's options, and what to do where it cannot start."""

from __future__ import annotations

import os
import platform
import pwd
import shlex
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from vibegit.errors import ConfigError
from vibegit.process.child import Launch
from vibegit.process.sandbox import mount_points
from vibegit.process.sandbox.config_copies import read
from vibegit.process.sandbox.mounts import Mount, MountKind, at, in_effect

if TYPE_CHECKING:
    from vibegit.process.network.proxy import Proxy

NAME = "bubblewrap"

# Root would keep its capabilities, and could undo the mounts. There is no --new-session, because every
# child starts in a session of its own already, and has to stay in that process group to be ended with it.
_ISOLATION = ("--unshare-all", "--die-with-parent", "--cap-drop", "ALL")
_SYSTEM = ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc")
_ACCOUNTS = Path("/etc/passwd")

_KERNEL_SETTINGS = (
    (
        "kernel/apparmor_restrict_unprivileged_userns",
        "1",
        "AppArmor restricts user namespaces, as it does on Ubuntu 24.04 and later. Give bwrap an AppArmor"
        " profile that allows `userns`, or run"
        " `sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0`.",
    ),
    ("kernel/unprivileged_userns_clone", "0", "Run `sudo sysctl -w kernel.unprivileged_userns_clone=1`."),
    ("user/max_user_namespaces", "0", "Run `sudo sysctl -w user.max_user_namespaces=15000`."),
)
_IN_A_CONTAINER = "It needs user namespaces and its own /proc, which containers usually forbid."

# By ID or ID_LIKE in /etc/os-release.
_INSTALL = {
    "debian": "sudo apt-get install bubblewrap",
    "ubuntu": "sudo apt-get install bubblewrap",
    "fedora": "sudo dnf install bubblewrap",
    "rhel": "sudo dnf install bubblewrap",
    "arch": "sudo pacman -S bubblewrap",
    "suse": "sudo zypper install bubblewrap",
    "alpine": "sudo apk add bubblewrap",
    "gentoo": "sudo emerge sys-apps/bubblewrap",
    "void": "sudo xbps-install bubblewrap",
    "nixos": "nix-env -iA nixos.bubblewrap",
}


def how_to_install() -> str:
    with suppress(OSError):
        release = platform.freedesktop_os_release()
        for family in (release["ID"], *release.get("ID_LIKE", "").split()):
            if family in _INSTALL:
                return f"Install it with `{_INSTALL[family]}`."
    return f"Install the package bubblewrap, for example with `{_INSTALL['debian']}`."


def how_to_start(sysctl: Path = Path("/proc/sys")) -> str:
    for name, value, fix in _KERNEL_SETTINGS:
        if read(sysctl / name).strip() == value:
            return fix
    return _IN_A_CONTAINER


@contextmanager
def confine(
    launch: Launch, mounts: Sequence[Mount], *, online: bool, proxy: Proxy | None
) -> Iterator[Launch]:
    program = shutil.which("bwrap")
    if program is None:
        raise ConfigError("The sandbox needs bubblewrap, which is not installed.", how_to_install())
    with ExitStack() as stack:
        descriptors = list(launch.descriptors)

        def descriptor(data: bytes) -> int:
            file = stack.enter_context(tempfile.TemporaryFile())  # conda's Python has no memfd_create
            file.write(data)
            file.seek(0)
            descriptors.append(file.fileno())
            return file.fileno()

        env, prologue = launch.env, ""
        if proxy:
            from vibegit.process.sandbox.handover import handing_over

            handover = stack.enter_context(handing_over(proxy, env))
            env, mounts = handover.env, [*mounts, *handover.mounts]
            prologue = f"{shlex.join(handover.argv)} || exit 126; "
            descriptors.append(handover.descriptor)
        argv = [program, *_ISOLATION, *_SYSTEM]
        if online:
            argv.append("--share-net")
        mounts = stack.enter_context(mount_points.cleared([*mounts, *_account(env)]))
        for mount, around in in_effect(mounts):
            argv += _option(mount, around, descriptor)
        argv += ["--chdir", str(launch.cwd), "--"]
        # The shell also gives a missing program the usual exit code, where bubblewrap would give 1.
        argv += ["/bin/sh", "-c", f'{prologue}exec "$@"', "sh", *launch.argv]
        yield Launch(argv, launch.cwd, env, descriptors, confined=True)


def _account(env: Mapping[str, str]) -> Iterator[Mount]:
    """The JVM takes its home folder from the list of accounts, so that has to agree with HOME."""
    home = env.get("HOME", "")
    try:
        account = pwd.getpwuid(os.getuid())
    except KeyError:  # then it goes by HOME
        return
    if home and account.pw_dir != home and not {":", "\n"} & set(home) and (accounts := read(_ACCOUNTS)):
        fields = (
            account.pw_name,
            "x",
            account.pw_uid,
            account.pw_gid,
            account.pw_gecos,
            home,
            account.pw_shell,
        )
        others = [line for line in accounts.splitlines() if not line.startswith(f"{account.pw_name}:")]
        lines = [":".join(map(str, fields)), *others, ""]
        yield from at(MountKind.COPY, _ACCOUNTS, os.fsencode("\n".join(lines)))


def _option(mount: Mount, around: MountKind, descriptor: Callable[[bytes], int]) -> list[str]:
    path, in_private_folder = str(mount.path), around is MountKind.EMPTY
    match mount.kind:
        case MountKind.READ:
            return ["--ro-bind-try", path, path]
        case MountKind.LINK:
            return ["--symlink", os.fsdecode(mount.data), path]
        case MountKind.EMPTY if mount.source:
            return ["--bind", str(mount.source), path]
        case MountKind.EMPTY:
            return ["--dir" if in_private_folder else "--tmpfs", path]
        case MountKind.COPY if mount.is_program:
            how = "--file" if in_private_folder else "--bind-data"
            return ["--perms", "0755", how, str(descriptor(mount.data)), path]
        case MountKind.COPY:
            return ["--file" if in_private_folder else "--ro-bind-data", str(descriptor(mount.data)), path]
        case MountKind.WRITE:
            return ["--bind", path, path]
        case MountKind.PINNED:
            return ["--ro-bind", path, path]

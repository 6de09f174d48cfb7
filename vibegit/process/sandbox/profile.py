"""Mounts and network rules in Seatbelt's profile language.

Of the rules that match, the last decides. But one for a single operation (`file-read-metadata`) outranks
any for its family (`file-read*`), so every mount uses the same operations.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

from vibegit.process.sandbox.mounts import Mount, MountKind, in_effect


def _each(kind: str, names: str) -> str:
    return " ".join(f'({kind} "{name}")' for name in names.split())


# None of these tells of another process's arguments or environment.
_SYSCTL_PREFIXES = "hw. machdep. vm. net.routetable. kern.os kern.max kern.proc.pid."
_SYSCTLS = """
    kern.argmax kern.bootargs kern.boottime kern.hostname kern.ngroups kern.secure_kernel kern.tcsm_available
    kern.tcsm_enable kern.usrstack64 kern.version security.mac.lockdown_mode_state sysctl.proc_cputype
    sysctl.proc_translated
"""
# None of these starts programs, or holds the keychain or the clipboard.
_SERVICES = """
    com.apple.bsd.dirhelper com.apple.logd com.apple.PowerManagement.control com.apple.system.logger
    com.apple.system.notification_center com.apple.system.opendirectoryd.libinfo
    com.apple.system.opendirectoryd.membership
"""
_NETWORK_SERVICES = """
    com.apple.networkd com.apple.dnssd.service com.apple.SystemConfiguration.DNSConfiguration
    com.apple.SystemConfiguration.configd
"""
_TERMINALS = '(regex #"^/dev/ttys[0-9]+$")'

_BASE = f"""\
(version 1)
(deny default)
(allow process-exec process-fork)
(deny process-info*)
(allow process-info* (target same-sandbox))
(allow signal (target same-sandbox))
(allow sysctl-read {_each("sysctl-name-prefix", _SYSCTL_PREFIXES)} {_each("sysctl-name", _SYSCTLS)})
(allow sysctl-write {_each("sysctl-name", "kern.grade_cputype kern.tcsm_enable")})
(allow mach-lookup {_each("global-name", _SERVICES)})
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow system-socket (socket-domain AF_UNIX))
(allow file-read*)
(allow file-write* file-ioctl {_each("literal", "/dev/null /dev/zero /dev/dtracehelper /dev/ptmx")})
(allow file-write* (subpath "/dev/fd"))
(deny file-read* {_TERMINALS})
(allow file-read* file-write* file-ioctl (require-all {_TERMINALS} (extension "com.apple.sandbox.pty")))"""

# With a path, the network operations are about Unix sockets.
_WRITING = "file-write* network-bind network-inbound network-outbound"


class SeatbeltProfile:
    """No path is written into the text. Each is passed as a parameter, so none can be read as a rule."""

    def __init__(self) -> None:
        self._rules = [_BASE]
        self._parameters: dict[Path, str] = {}

    def options(self) -> list[str]:
        """For `sandbox-exec`."""
        definitions = [f"-D{name}={path}" for path, name in self._parameters.items()]
        return ["-p", "\n".join(self._rules), *definitions]

    def add_files(self, mounts: Sequence[Mount]) -> None:
        writable: set[Path] = set()
        fixed: set[Path] = set()
        for mount, _ in in_effect(mounts):
            if mount.kind is MountKind.LINK:
                continue
            self._add_mount(mount)
            if mount.kind is MountKind.WRITE:
                writable.add(mount.path)
            for path in (mount.path, *mount.path.parents):
                if not writable.isdisjoint((path, *path.parents)):
                    fixed.add(path)
        # A path is resolved a folder at a time, hidden ones included.
        self._rules.append("(allow file-read-metadata (vnode-type DIRECTORY) (vnode-type SYMLINK))")
        # Rules go by path, so whatever moved would leave its rule behind, and a link could take its place.
        for path in sorted(fixed):
            self._rules.append(f"(deny file-write-unlink (literal {self._parameter(path)}))")

    def allow_network(self) -> None:
        self._rules += [
            '(allow network-bind network-inbound (local ip "*:*"))',
            '(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))',
            "(allow system-socket)",
            f"(allow mach-lookup {_each('global-name', _NETWORK_SERVICES)})",
        ]

    def allow_loopback(self, *, but: Iterable[int]) -> None:
        self._rules += [
            '(allow network-bind (local ip "*:*"))',
            '(allow network-inbound (local ip "localhost:*"))',
            '(allow network-outbound (remote ip "localhost:*"))',
        ]
        self._rules += [f'(deny network-outbound (remote ip "localhost:{port}"))' for port in but]

    def allow_certificate_checks(self) -> None:
        self._rules.append('(allow mach-lookup (global-name "com.apple.trustd.agent"))')

    def _add_mount(self, mount: Mount) -> None:
        place = f"(subpath {self._parameter(mount.path)})"
        if mount.kind is MountKind.WRITE:
            self._rules.append(f"(allow file-read* {_WRITING} {place})")
        elif mount.kind in (MountKind.EMPTY, MountKind.COPY):
            self._rules.append(f"(deny file-read* {_WRITING} {place})")
        else:
            self._rules += [f"(allow file-read* {place})", f"(deny {_WRITING} {place})"]

    def _parameter(self, path: Path) -> str:
        name = self._parameters.setdefault(path, f"PATH_{len(self._parameters)}")
        return f'(param "{name}")'

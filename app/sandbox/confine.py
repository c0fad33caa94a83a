"""`python confine.py RULES COMMAND...` confines itself for good, then becomes the command.

nono applies Landlock or Seatbelt. On Linux, Landlock leaves named Unix sockets and UDP open and
lets root keep its powers, so a system call filter and a capability drop are added here.
"""

import json
import os
import struct
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

OLDEST_LANDLOCK = 3
"""Before this version, any file of the user's could be truncated."""
ARCHITECTURES = {
    # The audit number, then the system calls: socket, socketpair, and add_key to keyctl.
    "x86_64": (0xC000003E, 41, 53, (248, 249, 250)),
    "aarch64": (0xC00000B7, 198, 199, (217, 218, 219)),
}
SYS_IO_URING_SETUP, SYS_LANDLOCK_CREATE_RULESET = 425, 444
PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS, SECCOMP_MODE_FILTER = 22, 38, 2
CAP_DAC_OVERRIDE, CAPABILITY_VERSION = 1 << 1, 0x20080522
CLONE_NEWNS, CLONE_NEWUSER, MS_REC_PRIVATE = 0x20000, 0x10000000, 0x44000
SEATBELT_RULES = [
    "(deny network-outbound (remote unix-socket))",
    '(allow network-outbound (remote unix-socket (path-literal "/private/var/run/mDNSResponder")))',
]


def libc(function: str, *arguments: int | bytes | None) -> int:
    import ctypes

    values = [ctypes.c_ulong(each) if isinstance(each, int) else each for each in arguments]
    result: int = getattr(ctypes.CDLL(None, use_errno=True), function)(*values)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")
    return result


def landlock_version() -> int:
    try:
        return libc("syscall", SYS_LANDLOCK_CREATE_RULESET, None, 0, 1)
    except OSError:
        return 0


def can_filter_calls() -> bool:
    return sys.platform == "linux" and os.uname().machine in ARCHITECTURES and sys.maxsize > 2**32


def without(path: Path, hidden: set[Path]) -> Iterator[Path]:
    """Paths that cover `path` except for what is hidden: Landlock can only grant."""
    if path in hidden:
        return
    beneath = {each for each in hidden if each.parts[: len(path.parts)] == path.parts}
    if not beneath:
        yield path
        return
    with suppress(OSError):
        for child in path.iterdir():
            if not child.is_symlink():
                yield from without(child, beneath)


def private_system_files() -> Iterator[Path]:
    """Such as /etc/shadow, which root could read."""
    for folder, folders, files in os.walk("/etc" if os.getuid() == 0 else ""):
        for path in (os.path.join(folder, name) for name in folders + files):
            with suppress(FileNotFoundError):
                if not os.lstat(path).st_mode & 0o004:
                    yield Path(path).resolve()


def restrict_files(rules: dict[str, Any]) -> None:
    """A file may vanish between its listing and its grant, as in /etc during an install."""
    for _ in range(4):
        with suppress(FileNotFoundError, RuntimeError):
            return apply_grants(rules)
    return apply_grants(rules)


def apply_grants(rules: dict[str, Any]) -> None:
    # Its audit log is of no use here, and takes longer to import than all the rest to run.
    sys.modules.setdefault("nono_py.audit", ModuleType("audit"))
    import nono_py as nono

    grants = nono.CapabilitySet()
    hidden = {*map(Path, rules["hide"]), *private_system_files()}
    readable = [
        str(part) for path in rules["read"] for part in without(Path(path).resolve(), hidden)
    ]
    for paths, mode in [
        (readable, nono.AccessMode.READ),
        ([*rules["write"], os.devnull], nono.AccessMode.READ_WRITE),
    ]:
        for path in filter(os.path.exists, paths):
            (grants.allow_path if os.path.isdir(path) else grants.allow_file)(path, mode)
    if sys.platform == "darwin":
        for rule in SEATBELT_RULES[: 2 if rules["network"] else 1]:
            grants.platform_rule(rule)
        if not rules["network"]:
            grants.block_network()
    nono.apply(grants)


def socket_filter(network: bool) -> bytes:
    """A BPF program. It allows IP sockets or none, and pairs that cannot be pointed elsewhere."""
    import socket

    architecture, sys_socket, sys_socketpair, keyring = ARCHITECTURES[os.uname().machine]
    allow, deny = (0x06, 0, 0, 0x7FFF0000), (0x06, 0, 0, 0x50000 | 13)  # EACCES
    number, kind, first, second = ((0x20, 0, 0, offset) for offset in (0, 4, 16, 24))
    without_flags = (0x54, 0, 0, 0xF)

    def when(value: int, *steps: tuple[int, ...]) -> list[tuple[int, ...]]:
        return [(0x15, 0, len(steps), value), *steps]

    def only(*values: int) -> list[tuple[int, ...]]:
        return [*(step for value in values for step in when(value, allow)), deny]

    families = (socket.AF_INET, socket.AF_INET6, socket.AF_NETLINK) if network else ()
    connected = (socket.SOCK_STREAM, socket.SOCK_SEQPACKET)
    program = [
        *(kind, (0x15, 1, 0, architecture), deny),  # 32-bit calls have other numbers
        *(number, (0x35, 0, 1, 0x40000000), deny),  # and so have x32 calls
        *when(sys_socket, first, *only(*families)),
        *when(sys_socketpair, second, without_flags, *only(*connected)),
        *(step for call in (SYS_IO_URING_SETUP, *keyring) for step in when(call, deny)),
        allow,
    ]
    return b"".join(struct.pack("HBBI", *step) for step in program)


def restrict_calls(network: bool) -> None:
    import ctypes

    # Root keeps only the right to use files that others own, within what Landlock grants.
    header, held = struct.pack("Ii", CAPABILITY_VERSION, 0), bytes(bytearray(24))
    libc("capget", header, held)
    kept = struct.unpack("6I", held)[0] & CAP_DAC_OVERRIDE if os.getuid() == 0 else 0
    libc("capset", header, struct.pack("6I", kept, kept, 0, 0, 0, 0))
    libc("prctl", PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    program = socket_filter(network)
    memory = ctypes.create_string_buffer(program)
    pointer = struct.pack("HP", len(program) // 8, ctypes.addressof(memory))
    libc("prctl", PR_SET_SECCOMP, SECCOMP_MODE_FILTER, pointer, 0, 0)


def mount_private_shared_memory() -> None:
    user, group = os.getuid(), os.getgid()
    libc("unshare", CLONE_NEWNS | (CLONE_NEWUSER if user else 0))
    if user:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    libc("mount", None, b"/", None, MS_REC_PRIVATE, None)
    libc("mount", b"tmpfs", b"/dev/shm", b"tmpfs", 0, None)


def offer_shared_memory(rules: dict[str, Any]) -> None:
    """`multiprocessing` needs /dev/shm. It gets an empty one where namespaces are allowed."""
    if sys.platform != "linux" or any(path.startswith("/dev/shm") for path in rules["write"]):
        return
    if not (trial := os.fork()):  # a failure halfway cannot be undone
        try:
            mount_private_shared_memory()
            os._exit(0)
        finally:
            os._exit(1)
    if os.waitpid(trial, 0)[1] == 0:
        mount_private_shared_memory()
        rules["write"].append("/dev/shm")


def limit_resources(memory: int | None, processes: int) -> None:
    import resource

    memory = memory or os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") * 3 // 4
    limits = {resource.RLIMIT_DATA: memory, resource.RLIMIT_CORE: 0}
    with suppress(OSError):  # the kernel counts all of the user's threads, not only ours
        threads = int(Path("/proc/loadavg").read_text().split()[3].split("/")[1])
        limits[resource.RLIMIT_NPROC] = threads + processes
    for kind, limit in limits.items():
        with suppress(ValueError, OSError):  # a lower limit is in force, or macOS has none
            resource.setrlimit(kind, (limit, limit))


def confine(rules: dict[str, Any]) -> None:
    """Ends with a proof: a Unix socket that was opened outside must be out of reach."""
    import socket

    with socket.socket(socket.AF_UNIX) as outside:
        outside.bind("probe")
        outside.listen()
        try:
            if "write" in rules:  # else only the network is to be cut
                offer_shared_memory(rules)
                limit_resources(rules.get("memory"), rules.get("processes", 1))
                restrict_files(rules)
            if sys.platform == "linux":
                restrict_calls(rules["network"])
            with suppress(PermissionError), socket.socket(socket.AF_UNIX) as inside:
                inside.connect("probe")
                sys.exit("Unix sockets stay within reach on this system.")
        except (OSError, RuntimeError, ValueError, ImportError) as error:
            sys.exit(str(error))


if __name__ == "__main__":
    confine(json.loads(sys.argv[1]))
    if command := sys.argv[2:]:
        os.execv(command[0], command)

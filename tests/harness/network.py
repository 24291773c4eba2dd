"""Confining a run to loopback, since the peers dial cloud addresses whatever they are told."""

import fcntl
import os
import socket
import struct
import sys

SIOCGIFFLAGS = 0x8913
SIOCSIFFLAGS = 0x8914
IFF_UP = 0x1
IFREQ = struct.Struct("16sH22x")


def _flags(interface: str) -> int:
    with socket.socket() as control:
        reply = fcntl.ioctl(control, SIOCGIFFLAGS, IFREQ.pack(interface.encode(), 0))
    return int(IFREQ.unpack(reply)[1])


def is_isolated() -> bool:
    return not any(_flags(name) & IFF_UP for _, name in socket.if_nameindex() if name != "lo")


def raise_loopback() -> None:
    flags = _flags("lo")
    if not flags & IFF_UP:
        with socket.socket() as control:
            fcntl.ioctl(control, SIOCSIFFLAGS, IFREQ.pack(b"lo", flags | IFF_UP))


def isolate() -> None:
    """Restarts this program in a network namespace that has only loopback, unless it is in one."""
    if not is_isolated():
        as_root = [] if os.geteuid() == 0 else ["--map-root-user", "--mount"]
        os.execvp("unshare", ["unshare", "--net", *as_root, sys.executable, *sys.argv])
    raise_loopback()

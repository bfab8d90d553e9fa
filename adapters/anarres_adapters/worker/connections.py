"""Whether a call talked to a server that it did not start, whose answers no cache key can cover."""

import os
import re
import socket
import sys

# Name lookup, logging, the display, sound and GPU drivers.
_OF_THE_MACHINE = re.compile(
    rb"/nscd/|/systemd/|/sss/|^/dev/log$|/\.X11-unix/|/wayland-|/dbus|/bus$|/pulse/|/pipewire-|nvidia|cuda-uvm"
)
_TABLES = ("tcp", "tcp6", "udp", "udp6")


class Connections:
    """Addresses are `struct sockaddr`, as the kernel gets them."""

    def __init__(self) -> None:
        self._sockets: set[str] = set()
        self._paths: set[bytes] = set()
        self._is_own: dict[int | bytes, bool] = {}
        """By port or socket path. A client may knock before its own server is up, so the last word counts."""

    @property
    def reached_outside(self) -> bool:
        return not all(self._is_own.values())

    def bind(self, name: str, address: bytes) -> None:
        """`name` is as in /proc/PID/fd: `socket:[INODE]`."""
        self._sockets.add(name)
        self._paths.add(_path(address))

    def connect(self, address: bytes) -> None:
        family = int.from_bytes(address[:2], sys.byteorder)
        if family == socket.AF_UNIX:
            path = _path(address)
            if not _OF_THE_MACHINE.search(path):
                self._is_own[path] = path in self._paths
        elif family in (socket.AF_INET, socket.AF_INET6):
            port = int.from_bytes(address[2:4], "big")
            # getaddrinfo connects to port 0 to rank addresses, and sends nothing.
            if port and not self._is_own.get(port):
                self._is_own[port] = bool(self._sockets) and self._has_bound(port)

    def _has_bound(self, port: int) -> bool:
        for path in filter(os.path.exists, (f"/proc/net/{table}" for table in _TABLES)):
            with open(path) as rows:
                for fields in map(str.split, rows):
                    if fields[1].endswith(f":{port:04X}") and f"socket:[{fields[9]}]" in self._sockets:
                        return True
        return False


def _path(address: bytes) -> bytes:
    """An abstract name starts with a NUL."""
    return address[2:3] + address[3:].partition(b"\0")[0]

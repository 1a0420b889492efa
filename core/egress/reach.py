"""Origins, and which of them can be reached just now."""

import contextlib
import ipaddress
import socket
import time
from urllib.parse import urlsplit

FORGET_SECONDS = 30
_PORTS = {"http": 80, "https": 443}


def origin_of(url: str) -> str:
    """Scheme, host and port in one spelling. Empty for what is no HTTP address."""
    with contextlib.suppress(ValueError):
        parts = urlsplit(url.strip())
        if parts.scheme in _PORTS and (host := parts.hostname):
            port = "" if parts.port in (None, _PORTS[parts.scheme]) else f":{parts.port}"
            return f"{parts.scheme}://{f'[{host}]' if ':' in host else host}{port}"
    return ""


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def is_local(origin: str) -> bool:
    return is_loopback(urlsplit(origin).hostname or "")


class Reach:
    """Learns only from the requests that tools make: no other host is ever probed."""

    def __init__(self, offline: bool) -> None:
        self.offline = offline
        self._failed_at: dict[str, float] = {}

    @property
    def has_obstacles(self) -> bool:
        return self.offline or bool(self._failed_at)

    def record(self, origin: str, *, reached: bool) -> None:
        if reached:
            self._failed_at.pop(origin, None)
        else:
            self._failed_at[origin] = time.monotonic()

    def obstacle(self, origin: str) -> str:
        """Why a request to `origin` would fail. Empty if nothing is known against it."""
        if self.offline and not is_local(origin):
            return "offline"
        if (failed_at := self._failed_at.get(origin)) is None:
            return ""
        if time.monotonic() > failed_at + FORGET_SECONDS or (is_local(origin) and _listens(origin)):
            self.record(origin, reached=True)
            return ""
        return "unreachable"


def _listens(origin: str) -> bool:
    parts = urlsplit(origin)
    try:
        socket.create_connection((parts.hostname, parts.port or _PORTS[parts.scheme]), timeout=0.05).close()
    except OSError:
        return False
    return True

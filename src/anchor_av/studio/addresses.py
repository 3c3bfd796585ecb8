"""Where a studio listens, and what it is called from outside."""

import errno
import ipaddress
import socket
from dataclasses import dataclass
from urllib.parse import urlsplit

from anchor_av.core.errors import SetupError

_DEFAULT_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    public_url: str | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.port <= 65535:
            raise SetupError(f"There is no port {self.port}. Choose 1 to 65535, or 0 for any.")
        if self.public_url is not None:
            _origin(self.public_url)

    @property
    def is_private(self) -> bool:
        """Whether only this machine can reach it."""
        ip = self._ip()
        return self.public_url is None and (ip.is_loopback if ip else self.host == "localhost")

    @property
    def public_origin(self) -> str | None:
        return None if self.public_url is None else _origin(self.public_url)

    @property
    def url(self) -> str:
        """What people open."""
        ip = self._ip()
        host = socket.gethostname() if not self.host or (ip and ip.is_unspecified) else self.host
        return self.public_origin or f"http://{_bracketed(host)}:{self.port}"

    @property
    def host_names(self) -> frozenset[str]:
        return frozenset({"localhost", self.host.lower(), urlsplit(self.url).hostname or ""} - {""})

    def listen(self) -> socket.socket:
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            listener = socket.create_server((self.host, self.port), family=family)
        except (OSError, TypeError) as error:
            raise SetupError(self._why_not(error)) from None
        # Connections inherit it. Without it, each answer waits 40 ms between headers and body.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener

    def _why_not(self, error: Exception) -> str:
        code = getattr(error, "errno", None)
        if code == errno.EADDRINUSE:
            return f"Port {self.port} is in use. Stop what uses it, or give --port another number."
        if code == errno.EACCES:
            return f"You may not listen on port {self.port}. Give --port a number above 1023."
        return f"Cannot listen on {self.host}. Give --host an address of this machine."

    def _ip(self) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
        try:
            return ipaddress.ip_address(self.host)
        except ValueError:
            return None


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def _origin(url: str) -> str:
    """As a browser writes it."""
    try:
        parts = urlsplit(url.strip())
        port = "" if parts.port in (None, _DEFAULT_PORTS[parts.scheme]) else f":{parts.port}"
        if parts.hostname and not (parts.path.strip("/") or parts.query or parts.username):
            host = parts.hostname.encode("idna").decode()
            return f"{parts.scheme}://{_bracketed(host)}{port}"
    except (ValueError, KeyError):
        pass
    raise SetupError(
        "--public-url is the address that people open, with no path, such as "
        "https://studio.example.org."
    )

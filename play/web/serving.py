"""The network side of the server: its port, its addresses, and the guard that keeps other sites out."""

import errno
import ipaddress
import os
import re
import socket
import sys
import threading
import webbrowser

import ifaddr
import uvicorn
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from ...support.checks import InputError, whole

MAX_CONNECTIONS = 1000
MAX_BODY = 4096
STALL_SECONDS = 30  # after which a connection that takes no data is closed
_EVERYWHERE = {"0.0.0.0": "127.0.0.1", "::": "::1"}
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d{1,5})?")
_HEADERS = {
    "content-security-policy": "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cache-control": "no-store",
}


def listen(host: str, port: int) -> socket.socket:
    """Open the port. Browsers that connect wait there until `Server` starts."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        address = host, whole("port", port, 0, 65535)
        listener = socket.create_server(address, family=family, dualstack_ipv6=host == "::")
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InputError(
                f"Port {port} is in use, perhaps by another `chupate play`. Choose another --port; 0 picks a free one."
            ) from None
        raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
    if sys.platform == "linux":  # otherwise a phone that has left the network would hold its seat for 15 minutes
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, int(1000 * STALL_SECONDS))
    # asyncio sets TCP_NODELAY only where the protocol is named. Without it, a kept connection waits 40 ms an answer.
    return socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP, listener.detach())


def addresses(host: str, port: int, key: str | None) -> list[str]:
    """The page's URLs. Invitations reuse the host's URL, so prefer those that other machines can reach."""
    hosts = [host]
    if host in _EVERYWHERE:
        ours = [str(ip.ip) for adapter in ifaddr.get_adapters() for ip in adapter.ips if ip.is_IPv4]
        hosts = [ip for ip in ours if not ip.startswith(("127.", "169.254."))] or [_EVERYWHERE[host]]
    return [f"http://{f'[{name}]' if ':' in name else name}:{port}/{f'?key={key}' if key else ''}" for name in hosts]


def open_browser(address: str) -> None:
    # Without a desktop, Python would fall back on a text browser, which takes the terminal over.
    if sys.platform != "linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"}:
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()


class Server(uvicorn.Server):
    def __init__(self, app: Starlette) -> None:
        super().__init__(uvicorn.Config(app, log_level="warning", ws="none", headers=list(_HEADERS.items())))
        self.config.limit_concurrency = MAX_CONNECTIONS
        self.config.timeout_graceful_shutdown = 3
        self._lobby = app.state.lobby

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._lobby.close()  # or it would wait for the streams, which never end
        await super().shutdown(sockets)


def is_loopback(host: str) -> bool:
    return host == "localhost" or bool((address := _address(host)) and address.is_loopback)


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


class Guard:
    """Refuses requests from other sites, and large bodies. `host` is the address that the server listens on."""

    def __init__(self, app: ASGIApp, host: str) -> None:
        self._app, self._host = app, host.lower()

    def _is_ours(self, header: str) -> bool:
        parts = _HOST.fullmatch(header.lower())
        name = parts[1] or parts[2] if parts else ""
        if is_loopback(name) or name == self._host:
            return True
        # On a network, accept any IP address: DNS rebinding needs a name.
        return not is_loopback(self._host) and (_address(name) is not None or name == socket.gethostname().lower())

    def _refusal(self, headers: Headers) -> tuple[int, str] | None:
        host, length = headers.get("host", ""), headers.get("content-length", "0")
        if not self._is_ours(host):
            return 403, "This server does not answer to that host name."
        if headers.get("origin", f"http://{host}") not in (f"http://{host}", f"https://{host}"):  # a proxy may add TLS
            return 403, "Requests from other sites are refused."
        if "transfer-encoding" in headers:
            return 411, "A request must state the length of its body."
        if not length.isdecimal() or len(length) > 9 or int(length) > MAX_BODY:
            return 413, f"A request may hold {MAX_BODY} bytes at most."
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(Headers(scope=scope)) if scope["type"] == "http" else None
        answer = JSONResponse({"error": refusal[1]}, refusal[0]) if refusal else self._app
        await answer(scope, receive, send)

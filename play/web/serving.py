"""Putting the page on a port, and saying where it is."""

import contextlib
import errno
import os
import socket
import sys
import threading
import webbrowser
from typing import TYPE_CHECKING, Any

import ifaddr
import uvicorn

from ...support.checks import InputError, whole

if TYPE_CHECKING:
    from fastapi import FastAPI

MAX_CONNECTIONS = 1000
DEAF_SECONDS = 30  # after which a connection that takes no data is closed
_EVERYWHERE = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def listen(host: str, port: int) -> socket.socket:
    """From now on, a browser that comes waits for `Server` to start."""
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
    if sys.platform == "linux":  # where a phone that has left the network would hold its seat for 15 minutes
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, int(1000 * DEAF_SECONDS))
    # asyncio sets TCP_NODELAY only where the protocol is named. Without it, a kept connection waits 40 ms an answer.
    return socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP, listener.detach())


def addresses(host: str, port: int, key: str | None) -> list[str]:
    """Where the page is. An invitation has its host's address, so those that other machines can reach come first."""
    hosts = [host]
    if host in _EVERYWHERE:
        ours = [str(each.ip) for adapter in ifaddr.get_adapters() for each in adapter.ips if each.is_IPv4]
        hosts = [each for each in ours if not each.startswith(("127.", "169.254."))] or [_EVERYWHERE[host]]
    return [f"http://{f'[{each}]' if ':' in each else each}:{port}/{f'?key={key}' if key else ''}" for each in hosts]


def open_browser(address: str) -> None:
    # Without a desktop, Python would fall back on a text browser, which takes the terminal over.
    if sys.platform != "linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"}:
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()


class Server(uvicorn.Server):
    """Serves what `make_app` returns."""

    def __init__(self, app: "FastAPI") -> None:
        limits: dict[str, Any] = {"limit_concurrency": MAX_CONNECTIONS, "timeout_graceful_shutdown": 3}
        super().__init__(uvicorn.Config(app, log_level="warning", ws="none", **limits))
        self._lobby = app.state.lobby

    def serve_until_interrupted(self, listener: socket.socket) -> None:
        with contextlib.suppress(KeyboardInterrupt):
            self.run([listener])

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._lobby.close()  # or it would wait for the streams, which never end
        await super().shutdown(sockets)

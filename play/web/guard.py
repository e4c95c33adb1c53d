"""What stands between the network and the routes: other sites are kept out, and bodies are kept small."""

import ipaddress
import re
import socket

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY = 4096
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d{1,5})?")
_HEADERS = {
    "content-security-policy": "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cache-control": "no-store",
}


def is_loopback(host: str) -> bool:
    return host == "localhost" or bool((address := _address(host)) and address.is_loopback)


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


class Guard:
    """`host` is the address that the server listens on."""

    def __init__(self, app: ASGIApp, host: str) -> None:
        self._app, self._host = app, host.lower()

    def _is_ours(self, header: str) -> bool:
        found = _HOST.fullmatch(header.lower())
        name = found[1] or found[2] if found else ""
        if is_loopback(name) or name == self._host:
            return True
        # Open to a network, it is reached by any of the machine's addresses. Only a name can be rebound by a site.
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
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = self._refusal(Headers(scope=scope)) if scope["type"] == "http" else None
        answer = JSONResponse({"error": refusal[1]}, refusal[0]) if refusal else self._app
        await answer(scope, receive, send_with_headers)

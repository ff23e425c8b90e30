"""An HTTP relay on loopback that keeps a record of requests, and fails those that a test picks."""

import contextlib
import dataclasses
import email.message
import http.client
import http.server
import socket
import ssl
import threading
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING
from urllib.parse import unquote

if TYPE_CHECKING:
    from identity import Identity


@dataclasses.dataclass
class Request:
    method: str
    target: str
    headers: email.message.Message
    body: bytes
    size: int
    time: float

    @property
    def path(self) -> str:
        return unquote(self.target.partition("?")[0])

    @property
    def kind(self) -> str:
        query = self.target.partition("?")[2]
        if "x-amz-copy-source" in self.headers:
            return "copy"
        if "uploadId=" in query:
            return {"PUT": "part", "POST": "complete", "DELETE": "abort"}[self.method]
        if query.startswith("uploads"):
            return "begin"
        return "list" if "list-type=" in query else self.method.lower()


@dataclasses.dataclass
class Answer:
    status: int = 200
    body: str = ""
    headers: dict[str, str] = dataclasses.field(default_factory=dict)


def refusal(status: int, code: str, message: str = "", **headers: str) -> Answer:
    body = f"<Error><Code>{code}</Code><Message>{message}</Message></Error>"
    return Answer(status, body, {name.replace("_", "-"): text for name, text in headers.items()})


# What a fault may be besides an Answer.
CUT = "cut before the store has the request"
LOSE = "cut after the store has acted"
HALVE = "cut in the middle of the answer"
HOLD = "no answer until the caller hangs up"


class _Handler(http.server.BaseHTTPRequestHandler):
    server: "Relay"
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self) -> None:
        relay = self.server
        size = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(size)
        # Only a small body is worth keeping.
        request = Request(
            self.command, self.path, self.headers, body[:4096], size, time.monotonic()
        )
        with relay.lock:
            relay.requests.append(request)
            fault = relay.fault(request) if len(body) == size else CUT
        if isinstance(fault, Answer):
            text = fault.body.encode()
            return self.answer(
                fault.status, fault.headers | {"Content-Length": str(len(text))}, text
            )
        self.close_connection = fault is not None
        if fault is HOLD:
            relay.held.add(self)
            with contextlib.suppress(OSError):
                self.connection.recv(1)
            relay.held.discard(self)
        elif fault is not CUT:
            self.forward(body, fault)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

    def forward(self, body: bytes, fault: str | None) -> None:
        with contextlib.closing(http.client.HTTPConnection(self.server.upstream)) as upstream:
            upstream.request(self.command, self.path, body, dict(self.headers))
            response = upstream.getresponse()
            data = response.read()
        headers = {k: v for k, v in response.getheaders() if k != "Transfer-Encoding"}
        headers.setdefault("Content-Length", str(len(data)))
        if fault is not LOSE:
            self.answer(response.status, headers, data[: len(data) // 2] if fault else data)

    def answer(self, status: int, headers: Mapping[str, str], body: bytes) -> None:
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)


class Relay(http.server.ThreadingHTTPServer):
    """`fault(request)` gives None to pass it on. With no `upstream` it must answer them all."""

    request_queue_size = socket.SOMAXCONN

    def __init__(self, upstream: str = "", identity: "Identity | None" = None) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream = upstream
        self.lock = threading.Lock()
        self.held: set[_Handler] = set()
        self.reset()
        self.url = f"{'https' if identity else 'http'}://127.0.0.1:{self.server_port}"
        if identity:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(identity.cert, identity.key)
            self.socket = context.wrap_socket(self.socket, True, do_handshake_on_connect=False)
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, request: object, client_address: object) -> None:
        """Callers hang up, and refuse certificates."""

    def reset(self) -> None:
        self.requests: list[Request] = []
        self.fault: Callable[[Request], Answer | str | None] = lambda request: None

    def of_kind(self, *kinds: str) -> list[Request]:
        return [request for request in self.requests if request.kind in kinds]

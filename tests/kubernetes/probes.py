"""A container's probes, made from the node's address."""

import socket
import time

import grpc

from control_plane import Object

_SERVING = b"\x08\x01"


def is_serving(address: str, timeout: float) -> bool:
    options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
    with grpc.insecure_channel(address, options) as channel:
        try:
            return channel.unary_unary("/grpc.health.v1.Health/Check")(b"", timeout) == _SERVING
        except grpc.RpcError:
            return False


class Probe:
    """`spec` has the API server's defaults. A container without the probe passes it."""

    def __init__(self, spec: Object | None, host: str) -> None:
        self._spec, self._host = spec, host
        self._due = time.monotonic() + (spec or {}).get("initialDelaySeconds", 0)
        self._failures = 0
        self.has_passed = spec is None
        self.has_failed = False

    def run_if_due(self) -> None:
        if not self._spec or time.monotonic() < self._due:
            return
        self._due = time.monotonic() + self._spec["periodSeconds"]
        self._failures = 0 if self._passes(self._spec) else self._failures + 1
        self.has_passed |= self._failures == 0
        self.has_failed = self._failures >= self._spec["failureThreshold"]

    def _passes(self, spec: Object) -> bool:
        if "grpc" in spec:
            return is_serving(f"{self._host}:{spec['grpc']['port']}", spec["timeoutSeconds"])
        with socket.socket() as connection:
            connection.settimeout(spec["timeoutSeconds"])
            return connection.connect_ex((self._host, spec["tcpSocket"]["port"])) == 0

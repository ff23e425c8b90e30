"""A stand-in for a cluster's DNS, which serves the EndpointSlices of one namespace."""

import socket
import socketserver
import struct
import time

from control_plane import Namespace

_HEADER_SIZE, _TYPE_A = 12, b"\0\1"
_ANSWER, _NO_SUCH_NAME = 0x8580, 0x8583


class ClusterDns(socketserver.UDPServer):
    """Like CoreDNS, it keeps each answer for a time, also that a name does not exist."""

    def __init__(self, address: str, namespace: Namespace) -> None:
        super().__init__((address, 53), socketserver.BaseRequestHandler)
        self.cache_seconds = 1
        self.missed: set[str] = set()  # The names that were asked for while they did not exist.
        self._namespace = namespace
        self._domain = f"{namespace.name}.svc.cluster.local"
        self._cache: dict[str, tuple[float, list[str]]] = {}
        search = f"{self._domain} svc.cluster.local cluster.local"
        self.resolv_conf = f"nameserver {address}\nsearch {search}\noptions ndots:5\n"

    def _look_up(self, name: str) -> list[str]:
        found = []
        for group in self._namespace.items("endpointslices"):
            service = group["metadata"]["labels"]["kubernetes.io/service-name"] + "." + self._domain
            for endpoint in group["endpoints"] or []:
                names = (service, f"{endpoint.get('hostname')}.{service}")
                if endpoint["conditions"]["ready"] and name in names:
                    found += endpoint["addresses"]
        if not found:
            self.missed.add(name)
        return found

    def _resolve(self, name: str) -> list[str]:
        if not name.endswith(self._domain):
            return []
        if name not in self._cache or self._cache[name][0] < time.monotonic():
            self._cache[name] = time.monotonic() + self.cache_seconds, self._look_up(name)
        return self._cache[name][1]

    def finish_request(self, request: object, client_address: tuple[str, int]) -> None:
        assert isinstance(request, tuple)
        query, labels, at = request[0], [], _HEADER_SIZE
        while size := query[at]:
            labels.append(query[at + 1 : at + 1 + size].decode().lower())
            at += 1 + size
        addresses = self._resolve(".".join(labels))
        records = addresses if query[at + 1 : at + 3] == _TYPE_A else []
        flags = _ANSWER if addresses else _NO_SUCH_NAME
        reply = query[:2] + struct.pack("!5H", flags, 1, len(records), 0, 0)
        reply += query[_HEADER_SIZE : at + 5]
        for address in records:  # Each points back at the question's name.
            reply += struct.pack("!3HIH", 0xC000 | _HEADER_SIZE, 1, 1, self.cache_seconds, 4)
            reply += socket.inet_aton(address)
        self.socket.sendto(reply, client_address)

"""What gRPC's specification asks of HTTP/2, seen frame by frame from either end."""

import contextlib
import itertools
import signal
import socket
import threading

import h2.config
import h2.connection
import pytest
from h2 import events
from h2.errors import ErrorCodes

import wire
from launch_support import GET_STATUS, LIST_DEVICES, new_address

EMPTY_MESSAGE = b"\0\0\0\0\0"


class Peer(h2.connection.H2Connection):
    def __init__(self, connection, is_client):
        super().__init__(h2.config.H2Configuration(is_client, header_encoding="ascii"))
        self.socket = connection
        self.initiate_connection()

    def events(self):
        while True:
            self.socket.sendall(self.data_to_send())
            if not (data := self.socket.recv(1 << 16)):
                return
            yield from self.receive_data(data)

    def call(self, path, **extra):
        """The headers and trailers of the answer to an empty request."""
        stream = self.get_next_available_stream_id()
        headers = {":method": "POST", ":scheme": "http", ":path": path, ":authority": "task"}
        headers |= {"te": "trailers", "content-type": "application/grpc"}
        headers |= {name.replace("_", "-"): value for name, value in extra.items()}
        self.send_headers(stream, headers.items())
        self.send_data(stream, EMPTY_MESSAGE, end_stream=True)
        answer = {}
        for event in self.events():
            answer.update(getattr(event, "headers", ()))
            if isinstance(event, events.StreamEnded):
                break
        return answer


@pytest.fixture
def client(servers):
    """Its task's cluster has another task, which never starts."""
    address = new_address()
    process = servers.start(
        f"--cluster_spec=worker|{address},ps|{new_address()}", "--job_name=worker"
    )
    with socket.create_connection(address.split(":"), 60) as connection:
        peer = Peer(connection, is_client=True)
        peer.process = process
        yield peer


def test_a_task_ends_a_call_whose_timeout_has_passed(client):
    assert client.call(LIST_DEVICES, grpc_timeout="50m")["grpc-status"] == "4"
    assert client.call(GET_STATUS, grpc_timeout="1H")["grpc-status"] == "0"
    assert "want digits" in client.call(GET_STATUS, grpc_timeout="soon")["grpc-message"]


def test_a_task_says_what_it_accepts(client):
    answer = client.call(GET_STATUS, content_type="application/grpc+proto")
    assert answer["grpc-status"] == "0"
    assert set(answer["grpc-accept-encoding"].split(",")) == {"identity", "deflate", "gzip"}
    assert client.call(GET_STATUS, content_type="text/plain") == {":status": "415"}


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_task_that_stops_sends_goaway(client, number):
    client.call(GET_STATUS)
    client.process.send_signal(number)
    goaway = next(each for each in client.events() if isinstance(each, events.ConnectionTerminated))
    assert (goaway.error_code, goaway.last_stream_id) == (ErrorCodes.NO_ERROR, 1)


class ReluctantPs(contextlib.ExitStack):
    """Looks like a stock ps behind a proxy that turns every other call away unread."""

    def __init__(self, by_goaway):
        super().__init__()
        self.by_goaway = by_goaway
        self.refuses = itertools.cycle([True, False])
        self.num_refused = 0
        self.port = self.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.callback(self.port.shutdown, socket.SHUT_RDWR)
        self.address = "127.0.0.1:%d" % self.port.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(
                    target=self._serve, args=self.port.accept()[:1], daemon=True
                ).start()

    def _serve(self, connection):
        peer, last_taken = Peer(connection, is_client=False), 0
        with connection, contextlib.suppress(OSError):
            for event in peer.events():
                if not isinstance(event, events.RequestReceived):
                    continue
                headers = dict(event.headers)
                if not next(self.refuses):
                    last_taken = event.stream_id
                    self._answer(peer, event.stream_id, headers[":path"])
                    continue
                self.num_refused += 1
                if not self.by_goaway:
                    peer.reset_stream(event.stream_id, ErrorCodes.REFUSED_STREAM)
                    continue
                peer.close_connection(last_stream_id=last_taken)
                connection.sendall(peer.data_to_send())
                while connection.recv(1 << 16):
                    pass
                return

    @staticmethod
    def _answer(peer, stream, path):
        body = b""
        if path == GET_STATUS:
            device = {"name": "/job:ps/replica:0/task:0/device:CPU:0", "incarnation": 5}
            body = wire.pb.GetStatusResponse(device_attributes=[device]).SerializeToString()
        peer.send_headers(stream, [(":status", "200"), ("content-type", "application/grpc")])
        peer.send_data(stream, len(body).to_bytes(5) + body)
        peer.send_headers(stream, [("grpc-status", "0")], end_stream=True)


@pytest.mark.parametrize("by_goaway", [False, True], ids=["reset", "goaway"])
def test_a_call_that_was_refused_unread_is_made_again(servers, by_goaway):
    address = new_address()
    with ReluctantPs(by_goaway) as ps:
        spec = f"--cluster_spec=worker|{address},ps|{ps.address}"
        servers.start(spec, "--job_name=worker", "--peer_timeout_seconds=0")
        with wire.Task(address) as task:
            for _ in range(20):
                assert task.master.ListDevices().remote_device[0].incarnation == 5
        assert ps.num_refused >= 20

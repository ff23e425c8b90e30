"""Who may connect to a task."""

import contextlib
import fcntl
import socket
import struct

import grpc
import pytest
import tensorflow.compat.v1 as tf

from cluster import START_SECONDS, reserve_port
from identity import Identity, openssl
from launch_support import (
    CHANNEL_OPTIONS,
    GET_STATUS,
    HEALTH,
    LIST_DEVICES,
    SERVING,
    assert_trains,
    call,
    failure_to_start,
    new_address,
    wait_for,
)

REFUSED = grpc.StatusCode.UNAVAILABLE
HTTP2_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + b"\0\0\0\4\0\0\0\0\0"
LINK_GREETING = b"tensord link\r\n\r\n"
WARNING = "without TLS"
SIOCGIFADDR = 0x8915


@pytest.fixture
def authority(tmp_path):
    return Identity(tmp_path / "authority")


@pytest.fixture
def member(tmp_path, authority):
    return Identity(tmp_path / "member", authority)


@pytest.fixture
def stranger(tmp_path):
    return Identity(tmp_path / "stranger", Identity(tmp_path / "other_authority"))


@pytest.fixture
def own_address():
    """An address of this machine that is not a loopback one."""
    with socket.socket() as probe:
        for _, name in socket.if_nameindex():
            with contextlib.suppress(OSError):
                reply = fcntl.ioctl(probe, SIOCGIFADDR, struct.pack("256s", name.encode()))
                if reply[20] != 127:
                    return socket.inet_ntoa(reply[20:24])
    pytest.skip("this machine has only loopback addresses")


def start_alone(servers, *flags):
    address = new_address()
    return address, servers.start("--cluster_spec=ps|" + address, *flags)


def is_answered(host, port, greeting, source=None):
    with socket.create_connection((host, int(port)), START_SECONDS, source and (source, 0)) as peer:
        peer.sendall(greeting)
        try:
            return bool(peer.recv(1))
        except ConnectionResetError:
            return False


def start_pair(servers, ps_flags, worker_flags):
    ps, worker = new_address(), new_address()
    spec = f"--cluster_spec=ps|{ps},worker|{worker}"
    ps_process = servers.start(spec, "--job_name=ps", *ps_flags)
    servers.start(spec, "--job_name=worker", *worker_flags)
    return worker, ps_process


def assert_no_session(address):
    config = tf.ConfigProto(operation_timeout_in_ms=1000)
    errors = (tf.errors.DeadlineExceededError, tf.errors.UnavailableError)
    with tf.Graph().as_default(), pytest.raises((*errors, tf.errors.UnauthenticatedError)):
        with tf.device("/job:ps"):
            one = tf.constant(1)
        tf.Session("grpc://" + address, config=config).run(one)


@pytest.mark.parametrize("size", [3, 5_000_000])
def test_a_stock_client_trains_on_secured_tasks(servers, member, size):
    worker, ps = start_pair(servers, [*member.flags(), "--tls_only"], member.flags())
    assert_trains(worker, size=size)
    assert "Refused" not in ps.log()


def test_only_a_certificate_of_the_authority_is_admitted(servers, member, stranger):
    address, _ = start_alone(servers, *member.flags())
    no_certificate = grpc.ssl_channel_credentials(member.ca.read_bytes())
    assert call(address, LIST_DEVICES, no_certificate) == REFUSED
    assert call(address, LIST_DEVICES, stranger.credentials(trusting=member)) == REFUSED
    assert b"/job:ps" in call(address, GET_STATUS, member.credentials())


def test_an_expired_certificate_is_refused(servers, tmp_path, authority, member):
    validity = ["-not_before", "20200101000000Z", "-not_after", "20200102000000Z"]
    expired = Identity(tmp_path / "expired", authority, validity=validity)
    address, _ = start_alone(servers, *member.flags())
    assert call(address, LIST_DEVICES, expired.credentials()) == REFUSED
    assert "has expired" in failure_to_start("--cluster_spec=ps|127.0.0.1:0", *expired.flags())


@pytest.mark.parametrize("fault", ["authority", "name"])
def test_a_task_checks_the_peer_that_it_dials(
    servers, tmp_path, authority, member, stranger, fault
):
    peer = Identity(tmp_path / "peer", authority, "DNS:other.test") if fault == "name" else stranger
    worker, _ = start_pair(servers, [*peer.flags(), f"--tls_ca={member.ca}"], member.flags())
    assert_no_session(worker)


def test_a_secured_task_does_not_fall_back_to_plain_text(servers, member):
    worker, ps = start_pair(servers, [], member.flags())
    assert_no_session(worker)
    wait_for(lambda: "it uses TLS, and this task has no certificate" in ps.log())


def test_an_unsecured_task_cannot_join_even_from_this_host(servers, member):
    worker, _ = start_pair(servers, member.flags(), [])
    assert_no_session(worker)


def test_plain_text_reaches_only_what_a_client_needs(servers, member):
    address, _ = start_alone(servers, *member.flags())
    assert b"/job:ps" in call(address, LIST_DEVICES)
    assert call(address, HEALTH) == SERVING
    assert call(address, GET_STATUS) == grpc.StatusCode.UNAUTHENTICATED
    assert not is_answered(*address.split(":"), LINK_GREETING)
    with grpc.insecure_channel(address, CHANNEL_OPTIONS) as channel:
        for method in ["tensorflow.eager.EagerService/StreamingEnqueue", "unknown.Service/Method"]:
            stream = channel.stream_stream("/" + method)(iter([]), timeout=START_SECONDS)
            assert stream.code() == grpc.StatusCode.UNAUTHENTICATED


def test_tls_only_refuses_plain_text_from_loopback(servers, member):
    address, server = start_alone(servers, *member.flags(), "--tls_only")
    assert call(address, LIST_DEVICES) == REFUSED
    assert "from 127.0.0.1: it is in plain text" in server.log()
    assert call(address, HEALTH, member.credentials()) == SERVING


def test_plain_text_is_taken_from_this_host_only(servers, member, own_address):
    port = reserve_port("0.0.0.0")
    server = servers.start(f"--cluster_spec=ps|{own_address}:{port}", *member.flags())
    assert WARNING not in server.log()
    assert is_answered(own_address, port, HTTP2_PREFACE)
    assert is_answered("127.0.0.1", port, HTTP2_PREFACE)
    assert not is_answered("127.0.0.1", port, HTTP2_PREFACE, source=own_address)
    assert not is_answered(own_address, port, HTTP2_PREFACE, source="127.0.0.6")


def test_certificates_are_replaced_without_a_restart(servers, tmp_path, member, stranger):
    current = tmp_path / "current"

    def switch_to(identity):
        (tmp_path / "next").symlink_to(identity.folder)
        (tmp_path / "next").rename(current)

    switch_to(member)
    ps, worker = new_address(), new_address()
    spec = f"--cluster_spec=ps|{ps},worker|{worker}"
    servers.start(spec, "--job_name=worker", *member.flags(current))
    assert call(worker, HEALTH, member.credentials()) == SERVING
    switch_to(stranger)
    wait_for(lambda: call(worker, HEALTH, stranger.credentials()) == SERVING)
    assert call(worker, HEALTH, member.credentials(trusting=stranger)) == REFUSED
    servers.start(spec, "--job_name=ps", *stranger.flags())
    assert_trains(worker)


def test_a_task_outlives_a_bad_replacement(servers, member):
    address, server = start_alone(servers, *member.flags())
    credentials, good = member.credentials(), member.cert.read_bytes()
    started = server.log()
    member.cert.write_bytes(good[:100])
    wait_for(lambda: server.log() != started)
    assert call(address, HEALTH, grpc.ssl_channel_credentials(member.ca.read_bytes())) == REFUSED
    member.cert.write_bytes(good)
    wait_for(lambda: call(address, HEALTH, credentials) == SERVING)


def test_a_bad_file_is_named_at_the_start(tmp_path, member, stranger):
    locked = tmp_path / "locked.key"
    openssl("pkey", "-in", member.key, "-aes128", "-passout", "pass:word", "-out", locked)
    for flag, value, cause in [
        ("--tls_cert", tmp_path / "missing", "No such file"),
        ("--tls_cert", member.key, "does not hold a certificate"),
        ("--tls_key", "", "got none"),
        ("--tls_key", locked, "does not hold an unencrypted private key"),
        ("--tls_key", stranger.key, "is not the key of"),
        ("--tls_ca", tmp_path, "does not hold a certificate"),
    ]:
        flags = ["--cluster_spec=ps|127.0.0.1:0", *member.flags(), f"{flag}={value}"]
        error = failure_to_start(*flags)
        assert f"{flag}: " in error and str(value) in error and cause in error
    assert "--tls_cert: " in failure_to_start("--cluster_spec=ps|127.0.0.1:0", "--tls_only")


@pytest.mark.parametrize("host", ["127.0.0.1", "LOCALHOST.", "127.1", "[::ffff:127.0.0.1]"])
def test_a_loopback_task_listens_only_there(servers, own_address, host):
    port = reserve_port("0.0.0.0")
    assert WARNING not in servers.start(f"--cluster_spec=ps|{host}:{port}").log()
    assert is_answered("127.0.0.1", port, HTTP2_PREFACE)
    with pytest.raises(ConnectionRefusedError):
        is_answered(own_address, port, HTTP2_PREFACE)


def test_any_other_unsecured_task_warns(servers):
    assert WARNING in servers.start("--cluster_spec=ps|0.0.0.0:0").log()

"""Whom a task admits without a certificate. The hosts are network namespaces, which need root."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys

import pytest
import tensorflow.compat.v1 as tf

from identity import Identity
from launch_support import GET_STATUS, HEALTH, LIST_DEVICES, failure_to_start, wait_for

NOBODY, OWNER = 65534, 4321
DENIED = "PERMISSION_DENIED"
EVERY_SERVICE = [
    LIST_DEVICES,
    GET_STATUS,
    "/tensorflow.eager.EagerService/StreamingEnqueue",
    "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
]

# Reads a request from each line and prints its outcome. It keeps its channels, as clients do.
CALLER = """
import functools, grpc, http.client, json, os, socket, sys
import encodings.idna, grpc._channel  # Another user may be unable to read them.

@functools.cache
def channel(host, port):
    address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    return grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)])

def call(host, method, port, request, seconds=100):
    try:
        channel(host, port).unary_unary(method)(bytes.fromhex(request), timeout=seconds)
        return "OK"
    except grpc.RpcError as error:
        return f"{error.code().name}: {error.details()}"

def link(host):
    with socket.create_connection((host, 2222)) as peer:
        peer.sendall(b"tensord link\\r\\n\\r\\n")
        try:
            return bool(peer.recv(1))
        except ConnectionResetError:
            return False

def page(host, path):
    connection = http.client.HTTPConnection(host, 8080)
    connection.request("GET", path)
    response = connection.getresponse()
    return f"{response.status}: {response.read().decode()}"

os.setuid(int(sys.argv[1]))
for line in sys.stdin:
    name, *arguments = json.loads(line)
    print(json.dumps(globals()[name](*arguments)), flush=True)
"""


class Caller:
    def __init__(self, process):
        self.process = process

    def send(self, *request):
        print(json.dumps(request), file=self.process.stdin, flush=True)

    def receive(self):
        return json.loads(self.process.stdout.readline())

    def ask(self, *request):
        self.send(*request)
        return self.receive()

    def call(self, host, method=GET_STATUS, port=2222, request=b""):
        return self.ask("call", host, method, port, request.hex())


class Host:
    """A network namespace with no route out, and an /etc/hosts of its own."""

    def __init__(self, cleanup, hosts_file):
        self.cleanup, self.hosts_file = cleanup, hosts_file
        self.point()
        setup = 'mount --bind "$0" /etc/hosts && ip link set lo up && echo && exec cat'
        holder = self.spawn("unshare", "--net", "--mount", "sh", "-c", setup, hosts_file)
        if not holder.stdout.readline():
            pytest.skip("cannot make a network namespace")
        self.pid = holder.pid
        self.enter = ["nsenter", f"--target={self.pid}", "--net", "--mount", "--wd=."]

    def spawn(self, *command):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        process = self.cleanup.enter_context(subprocess.Popen(command, **pipes))
        self.cleanup.callback(process.kill)
        return process

    def ip(self, *commands):
        command = [*self.enter, "ip", "-batch", "-"]
        subprocess.run(command, input="\n".join(commands), text=True, check=True)

    def point(self, **names):
        lines = (f"{at} {name}\n" for name, at in {"localhost": "127.0.0.1", **names}.items())
        self.hosts_file.write_text("".join(lines))

    def caller(self, user=0):
        return Caller(self.spawn(*self.enter, sys.executable, "-c", CALLER, str(user)))


@pytest.fixture
def hosts(tmp_path):
    """Two. The second comes from 10.0.N.2 when it dials 10.0.N.1, and so plays several hosts."""
    if os.geteuid() != 0 or not all(map(shutil.which, ["ip", "unshare", "nsenter"])):
        pytest.skip("needs root, ip, unshare and nsenter")
    with contextlib.ExitStack() as cleanup:
        pair = [Host(cleanup, tmp_path / name) for name in ["here", "there"]]
        pair[0].ip(f"link add eth0 type veth peer name eth0 netns {pair[1].pid}")
        for number, host in enumerate(pair, 1):
            addresses = [f"10.0.{n}.{number}/24 dev eth0" for n in range(1, 5)]
            addresses += [f"fd00:{n}::{number}/64 dev eth0 nodad" for n in range(1, 3)]
            host.ip(*(f"address add {each}" for each in addresses), "link set eth0 up")
        yield pair


@pytest.fixture
def start_ps(hosts, servers):
    def start(others="", *flags, **environment):
        spec = f"--cluster_spec=ps|10.0.1.1:2222,{others}"
        flags = (spec, "--job_name=ps", "--http_port=8080", *flags)
        return servers.start(*flags, launcher=hosts[0].enter, **environment)

    return start


def assert_shut_out(caller, host, *phrases):
    outcomes = [caller.call(host, method) for method in EVERY_SERVICE]
    assert all(outcome.startswith(DENIED) for outcome in outcomes), outcomes
    pages = [caller.ask("page", host, path) for path in ["/", "/metrics"]]
    assert all(page.startswith("403") and "tensord_" not in page for page in pages), pages
    assert all(phrase in text for phrase in phrases for text in outcomes + pages), outcomes
    assert not caller.ask("link", host)
    assert caller.call(host, HEALTH) == "OK"


def assert_admitted(caller, host):
    assert caller.call(host) == "OK"
    assert caller.ask("link", host)
    assert caller.ask("page", host, "/metrics").startswith("200")


def test_every_way_in_is_open_to_the_cluster_and_shut_to_other_hosts(hosts, start_ps):
    ps = start_ps("worker|10.0.1.2:2222;[fd00:1::2]:2222,chief|[::ffff:10.0.3.2]:2222")
    caller = hosts[1].caller(NOBODY)
    for member in ["10.0.1.1", "fd00:1::1", "10.0.3.1"]:
        assert_admitted(caller, member)
    for dialled, stranger in [("10.0.2.1", "10.0.2.2"), ("fd00:2::1", "fd00:2::2")]:
        assert_shut_out(caller, dialled, f"refuses {stranger}:", f"--allow_from={stranger} ")
        assert ps.log().count(f"refuses {stranger}:") == 1


@pytest.mark.parametrize("flags", [[], ["--allow_from=10.0.0.0/8,fd00::/16"]])
def test_another_user_is_shut_out_by_each_address_of_the_host(hosts, start_ps, flags):
    start_ps("", *flags)
    root, nobody = hosts[0].caller(), hosts[0].caller(NOBODY)
    for address in ["127.0.0.1", "127.0.0.9", "::1", "10.0.1.1", "::ffff:10.0.2.1", "fd00:1::1"]:
        assert_admitted(root, address)
        assert_shut_out(nobody, address, f"the user {NOBODY} at", "--allow_from=localhost ")


def test_a_task_admits_its_own_user(hosts, servers):
    # The capability only lets it read the binary, wherever that is.
    read = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    launcher = [*hosts[0].enter, "setpriv", f"--reuid={OWNER}", *read]
    servers.start("--cluster_spec=ps|localhost:2222", launcher=launcher)
    outcomes = [hosts[0].caller(user).call("127.0.0.1") for user in [OWNER, 0, NOBODY]]
    assert [outcome.split(":")[0] for outcome in outcomes] == ["OK", "OK", DENIED]


def test_the_flag_and_the_variable_add_up(hosts, start_ps):
    hosts[0].point(laptop="10.0.3.2")
    flags = ["--allow_from=10.0.1.2, fd00:1::/64", "--allow_from=localhost"]
    start_ps("", *flags, TENSORD_ALLOW_FROM="10.0.2.0/24 laptop\n")
    caller = hosts[1].caller()
    for address in ["10.0.1.1", "fd00:1::1", "10.0.2.1", "10.0.3.1"]:
        assert_admitted(caller, address)
    assert_admitted(hosts[0].caller(NOBODY), "10.0.1.1")
    assert caller.ask("page", "10.0.4.1", "/").startswith("403")


def test_any_admits_everyone(hosts, start_ps):
    start_ps("", TENSORD_ALLOW_FROM="any")
    for host in hosts:
        assert_admitted(host.caller(NOBODY), "10.0.4.1")


def test_a_mistake_in_the_variable_is_named():
    error = failure_to_start("--cluster_spec=ps|127.0.0.1:0", TENSORD_ALLOW_FROM="host:2222")
    assert "tensord: TENSORD_ALLOW_FROM: want a host without its port, got 'host:2222'" in error


@pytest.mark.parametrize("allowed", ["", "any"])
def test_a_secured_task_has_the_rule_for_local_plain_text(hosts, start_ps, tmp_path, allowed):
    member = Identity(tmp_path / "member", Identity(tmp_path / "authority"))
    start_ps("", *member.flags(), "--allow_from=" + allowed)
    assert hosts[0].caller().call("10.0.1.1", LIST_DEVICES) == "OK"
    if allowed:
        assert hosts[0].caller(NOBODY).call("10.0.1.1", LIST_DEVICES) == "OK"
    else:
        assert_shut_out(hosts[0].caller(NOBODY), "10.0.1.1", "--allow_from=localhost")
    assert hosts[1].caller().call("10.0.1.1", LIST_DEVICES).startswith("UNAVAILABLE")


@pytest.mark.parametrize("at_first", [{}, {"worker0": "10.0.4.2"}], ids=["late", "moved"])
def test_a_task_waits_until_its_name_means_it(hosts, servers, start_ps, at_first):
    hosts[0].point(**at_first)
    ps = start_ps("worker|worker0:2222")
    spec = "--cluster_spec=ps|10.0.1.1:2222,worker|worker0:2222"
    servers.start(spec, "--job_name=worker", launcher=hosts[1].enter)
    client = hosts[1].caller()
    client.send("call", "127.0.0.1", LIST_DEVICES, 2222, "")
    wait_for(lambda: "Holding the calls of 10.0.1.2" in ps.log())
    assert ("No address is known for worker0" in ps.log()) == (not at_first)
    hosts[0].point(worker0="10.0.1.2")
    assert client.receive() == "OK"


def test_a_held_caller_is_told_why_before_its_deadline_and_may_try_again(hosts, start_ps):
    start_ps("worker|worker0:2222")
    caller = hosts[1].caller()
    assert caller.ask("call", "10.0.1.1", GET_STATUS, 2222, "", 4).startswith(DENIED)
    hosts[0].point(worker0="10.0.1.2")
    assert_admitted(caller, "10.0.1.1")


def test_a_refused_task_passes_the_reason_on_to_its_client(hosts, servers, start_ps):
    start_ps()
    spec = "--cluster_spec=ps|10.0.1.1:2222,worker|10.0.1.2:2222"
    servers.start(spec, "--job_name=worker", launcher=hosts[1].enter)
    outcome = hosts[1].caller().call("127.0.0.1", LIST_DEVICES)
    assert re.match(f"(?s){DENIED}.*--allow_from=10.0.1.2 ", outcome)


def test_the_cluster_of_a_session_is_admitted_while_it_is_open(hosts, start_ps):
    def field(number, data):
        return bytes([number << 3 | 2, len(data)]) + data

    start_ps()
    cluster = tf.train.ClusterSpec({"ps": ["10.0.1.1:2222"], "worker": ["10.0.2.2:2222"]})
    server = tf.train.ServerDef(cluster=cluster.as_cluster_def(), job_name="ps")
    handle = field(1, b"session")
    create = handle + field(2, server.SerializeToString())
    master, worker = hosts[0].caller(), hosts[1].caller()
    service = "/tensorflow.WorkerService/"
    assert worker.call("10.0.2.1", service + "CreateWorkerSession", request=create).startswith(
        DENIED
    )
    assert master.call("127.0.0.1", service + "CreateWorkerSession", request=create) == "OK"
    assert_admitted(worker, "10.0.2.1")
    assert master.call("127.0.0.1", service + "DeleteWorkerSession", request=handle) == "OK"
    assert hosts[1].caller().call("10.0.2.1").startswith(DENIED)


def test_tf_config_admits_its_chief_and_evaluator(hosts, servers):
    cluster = {"ps": ["10.0.1.1:2222"], "chief": ["10.0.1.2:1"], "evaluator": ["10.0.2.2:1"]}
    config = json.dumps({"cluster": cluster, "task": {"type": "ps"}})
    servers.start(launcher=hosts[0].enter, TF_CONFIG=config)
    caller = hosts[1].caller()
    outcomes = [caller.call(f"10.0.{n}.1").split(":")[0] for n in [1, 2, 3]]
    assert outcomes == ["OK", "OK", DENIED]

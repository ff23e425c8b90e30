"""The server's command line."""

import os
import re
import signal
import socket
import subprocess

import pytest

from cluster import START_SECONDS, reserve_port

FLAGS = [
    "--cluster_spec",
    "--job_name",
    "--task_id",
    "--replica",
    "--allow_from",
    "--tls_cert",
    "--tls_key",
    "--tls_ca",
    "--tls_only",
    "--cpu_devices",
    "--session_gc_seconds",
    "--session_config",
    "--peer_timeout_seconds",
    "--max_abandoned_sessions",
    "--abandoned_session_seconds",
    "--drain_seconds",
    "--state_dir",
    "--snapshot_seconds",
    "--restart_wait_seconds",
    "--http_port",
    "--max_memory_mb",
    "--max_graph_mb",
    "--max_graph_nodes",
    "--max_nesting_depth",
    "--max_sessions",
    "--max_pending_transfers",
    "--allowed_paths",
    "--s3_metadata_service",
    "--python_fd",
    "--stopped_by_parent",
]


def command(*flags):
    """Names a free port first, so that a server that starts by mistake takes no other."""
    return [os.environ["TENSORD"], "--cluster_spec=ps|127.0.0.1:0", *flags]


def run(*flags):
    return subprocess.run(
        command(*flags), capture_output=True, text=True, timeout=START_SECONDS, check=False
    )


def test_help_lists_each_flag_and_the_default_address():
    result = run("--help")
    assert result.returncode == 0
    assert re.findall(r"^\s+(--\w+) \(", result.stdout, re.MULTILINE) == FLAGS
    assert "(default: 'localhost|localhost:2222')" in result.stdout


def test_version():
    result = run("--version")
    assert result.returncode == 0
    assert re.match(r"tensord \d+\.\d+\.\d+\n", result.stdout)


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_logs_its_target_once_it_listens_and_dies_of_its_signal(stop):
    with subprocess.Popen(command(), stderr=subprocess.PIPE, text=True) as server:
        try:
            line = next(line for line in server.stderr if "Started server" in line)
            found = re.search(
                r"target: grpc://127\.0\.0\.1:(\d+) as /job:ps/replica:0/task:0", line
            )
            assert found, line
            socket.create_connection(("127.0.0.1", int(found[1]))).close()
            server.send_signal(stop)
            assert server.wait(START_SECONDS) == -stop
        finally:
            server.kill()


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--cluster_spec=", "names no job"),
        ("--cluster_spec=ps", "name|host:port"),
        ("--cluster_spec=ps|127.0.0.1", "host:port, got '127.0.0.1'"),
        ("--cluster_spec=ps|127.0.0.1:65536", "65536"),
        ("--cluster_spec=ps|;127.0.0.1:0", "host:port, got ''"),
        ("--cluster_spec=p/s|127.0.0.1:0", "'p/s'"),
        ("--cluster_spec=ps|127.0.0.1:0,ps|127.0.0.1:0", "listed twice"),
        ("--job_name=worker", "(ps), got 'worker'"),
        ("--task_id=1", "tasks 0 to 0, not 1"),
        ("--task_id=-1", "tasks 0 to 0, not -1"),
        ("--task_id=first", "Illegal value 'first'"),
        ("--replica=1", "replicas 0 to 0, not 1"),
        ("--allow_from=any,10.0.0.0/33", "0 to 32 after the slash, got '10.0.0.0/33'"),
        ("--cpu_devices=0", "want 1 to 1024, got 0"),
        ("--session_gc_seconds=-1", "want 0 or more, got -1"),
        ("--session_gc_seconds=soon", "Illegal value 'soon'"),
        ("--http_port=65536", "want 0 to 65535, got 65536"),
        ("--max_sessions=0", "want 1 to"),
        ("--allowed_paths=/no/such/place", "cannot find"),
        ("--task_index=0", "Unknown command line flag"),
        ("stray", "unexpected argument"),
    ],
)
def test_a_bad_flag_is_named_with_its_cause(flag, cause):
    result = run(flag)
    assert result.returncode == 1
    assert flag.lstrip("-").partition("=")[0] in result.stderr
    assert cause in result.stderr


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_port_in_use_is_named(host):
    port = reserve_port()
    with socket.create_server(("127.0.0.1", port)):
        result = run("--cluster_spec=ps|%s:%d" % (host, port))
    assert result.returncode == 1
    assert "--cluster_spec: Cannot listen on 127.0.0.1:%d" % port in result.stderr
    assert "already in use" in result.stderr

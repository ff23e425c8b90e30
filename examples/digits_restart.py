"""Trains the classifier of digits.py while a ps is restarted, and then while it is killed.

    tools/bazel run //examples:digits_restart [-- --steps N]

The clients are those of digits.py, which handle no error and write no checkpoint.
"""

import argparse
import contextlib
import signal
import tempfile
import threading
import time

from digits import Client, Digits, load_data, train_together
from local_cluster import JOBS, LocalCluster, add_server_flag
from local_job import exit_on_signals

SNAPSHOT_SECONDS = 0.1


def train_through(
    cluster: LocalCluster, clients: list[Client], data: Digits, steps: int, how: signal.Signals
) -> None:
    """Replaces the first ps, which has the global step, a third of the way through."""
    chief = clients[0]
    before, wanted = chief.session.run(chief.global_step), steps * len(clients)

    def replace() -> None:
        while chief.session.run(chief.global_step) < before + wanted // 3:
            time.sleep(0.01)
        cluster.tasks["ps", 0].send_signal(how)
        cluster.tasks["ps", 0].wait()
        cluster.start("ps", 0)

    operator = threading.Thread(target=replace, daemon=True)
    operator.start()
    train_together(clients, data, steps)
    operator.join()
    counted = chief.session.run(chief.global_step) - before
    print(f"With {how.name}, {wanted} steps were taken and {counted} counted")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--steps", type=int, default=750, help="for each client and signal")
    add_server_flag(parser)
    args = parser.parse_args()
    training, held_out = load_data()

    with (
        tempfile.TemporaryDirectory() as state_dir,
        LocalCluster(
            args.server, f"--state_dir={state_dir}", f"--snapshot_seconds={SNAPSHOT_SECONDS}"
        ) as cluster,
        contextlib.ExitStack() as sessions,
    ):
        cluster.start_all()
        clients = [Client(cluster.spec, index) for index in range(JOBS["worker"])]
        for client in clients:
            sessions.callback(client.session.close)
        clients[0].session.run(clients[0].initialize)
        for how in (signal.SIGTERM, signal.SIGKILL):
            train_through(cluster, clients, training, args.steps, how)
        print(f"Held-out accuracy: {clients[0].evaluate(held_out):.1%}")


if __name__ == "__main__":
    exit_on_signals()
    main()

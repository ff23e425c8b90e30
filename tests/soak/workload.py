"""A paced client that may fail only while a fault excuses it, and may never hang."""

import collections
import random
import threading
import time
import traceback

import tensorflow.compat.v1 as tf

from faults_support import RECOVERABLE
from restart_support import WORKER

# These never cost a step.
HARMLESS = {"ps restarted", "client killed"}


class Workload(threading.Thread):
    PACE = 0.2  # The seconds between two steps.
    ERRORS = RECOVERABLE

    def __init__(self, name, cluster, workers, seed):
        """The first of `workers` is its master. A fault of any other worker is not its concern."""
        super().__init__(name=f"{cluster.name} {name}", daemon=True)
        self.cluster, self.workers = cluster, workers
        self.random = random.Random(f"{seed} {self.name}")
        self.tally = collections.Counter()
        self.failure = None
        self._last_success = 0.0  # When that step began.
        self._may_work, self.is_resting = threading.Event(), threading.Event()

    def step(self):
        raise NotImplementedError

    def recover(self, error):
        """After a step has failed."""

    def audit(self):
        """Before each rest, when no fault is under way."""

    def has_worked_since(self, moment):
        return self._last_success > moment

    def rest(self):
        self._may_work.clear()

    def resume(self):
        self.is_resting.clear()
        self._may_work.set()

    def new_session(self, graph, isolated=False):
        config = tf.ConfigProto(
            isolate_session_state=isolated,
            device_filters=["/job:ps", *(WORKER % index for index in self.workers)],
        )
        self.tally["sessions"] += 1
        return tf.Session(self.cluster.target("worker", self.workers[0]), graph, config)

    def uses_stock(self):
        return any(("worker", index) in self.cluster.stock for index in self.workers)

    def is_excused_by(self, fault):
        job, index = fault.victim
        return fault.kind not in HARMLESS and (job == "ps" or index in self.workers)

    def run(self):
        try:
            while True:
                self._may_work.wait()
                while self._may_work.is_set():
                    self._try_step()
                    time.sleep(self.PACE * self.random.uniform(0.5, 1.5))
                self.audit()
                self.is_resting.set()
        except BaseException:
            self.failure = traceback.format_exc()

    def _try_step(self):
        began = time.monotonic()
        try:
            self.step()
            self._last_success = began
        except self.ERRORS as error:
            met = [each for each in self.cluster.faults if each.overlaps(began, time.monotonic())]
            if not any(map(self.is_excused_by, met)):
                raise
            self.tally["errors during faults"] += 1
            self.recover(error)

"""Drives strategy_program.py, whose functions and datasets come and go."""

import multiprocessing
import re
import time
from concurrent import futures

import tensorflow as tf

import model
import strategy_program
from cluster import START_SECONDS, reserve_port
from faults_support import RECOVERABLE
from ledger import Step
from workload import Workload

CLOSURES = 4  # For each join.
JOINS_PER_FUNCTION, JOINS_PER_DATASET, JOINS_PER_SAVE = 20, 15, 10
# How stock tasks and ours say that they were never sent a function.
UNKNOWN_FUNCTION = re.compile(
    r"(function definition |Function |not registered ')__inference_|neither a type of a primitive"
)


class Coordinator(Workload):
    PACE = 0.6
    ERRORS = (*RECOVERABLE, tf.errors.CancelledError)

    def __init__(self, cluster, seed, seconds):
        super().__init__("strategy", cluster, range(len(cluster.spec["worker"])), seed)
        self.steps, self._has_function, self._has_dataset = [], False, False
        self._last_closure = dict.fromkeys(self.workers, 0.0)
        chief = "%s:%d" % (cluster.network.addresses["client"], reserve_port())
        spec, folder = {**cluster.spec, "chief": [chief]}, str(cluster.files_dir / "strategy")
        most_steps = int(2 * CLOSURES * seconds / self.PACE)
        self._process = futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self._process.submit(strategy_program.start, spec, folder, most_steps).result(START_SECONDS)

    def _call(self, method, *arguments):
        return self._process.submit(strategy_program.call, method, *arguments).result()

    def has_worked_since(self, moment):
        return super().has_worked_since(moment) and min(self._last_closure.values()) > moment

    def step(self):
        if not self._has_function or self.random.randrange(JOINS_PER_FUNCTION) == 0:
            self._call("replace_function")
            self._has_function = True
            self.tally["functions"] += 1
        if not self._has_dataset or self.random.randrange(JOINS_PER_DATASET) == 0:
            self._call("replace_dataset", len(self.steps))
            self._has_dataset = True
        self._train()
        if self.random.randrange(JOINS_PER_SAVE) == 0:
            self._call("save")
            self.tally["checkpoints saved"] += 1

    def _train(self):
        began = time.monotonic()
        numbers = range(len(self.steps), len(self.steps) + CLOSURES)
        batch = [Step(began, attempts=0) for _ in numbers]
        self.steps += batch
        try:
            self._call("train", numbers)
            for step in batch:
                step.succeeded = True
        except (tf.errors.FailedPreconditionError, tf.errors.NotFoundError) as error:
            if not (UNKNOWN_FUNCTION.search(error.message) and self._was_cut_off(began)):
                raise
            # A coordinator sends each function once, and only logs that the connection broke.
            self._has_function = False
            self.tally["functions that the coordinator lost"] += 1
            raise tf.errors.UnavailableError(None, None, error.message) from error
        finally:
            attempts, workers = self._call("take_attempts")
            for number, count in attempts.items():
                self.steps[number].attempts += count
            for step in batch:
                step.ended = time.monotonic()
            self._last_closure.update(dict.fromkeys(workers, began))

    def _was_cut_off(self, began):
        cuts = (f for f in self.cluster.faults if f.kind in ("connections cut", "partition"))
        return any(fault.overlaps(began, time.monotonic()) for fault in cuts)

    def recover(self, error):
        self._has_dataset = False  # A worker may have failed to make its own.

    def audit(self):
        """Only a fault excuses a second attempt. Nothing trains, so a restore changes nothing."""
        faults = [fault for fault in self.cluster.faults if self.is_excused_by(fault)]
        for step in self.steps:
            is_excused = any(fault.overlaps(step.began, step.ended) for fault in faults)
            assert step.attempts == 1 or is_excused, step
        self._check()
        self._call("restore", self._call("save"))
        self._check()
        self.tally.update(["checkpoints saved", "checkpoints restored"])
        self._call("drop_garbage")

    def _check(self):
        now = time.monotonic()
        model.check(self._call("read"), self.steps, self.cluster.faults, (now, now))

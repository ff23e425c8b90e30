"""Clients that train a Model through a tf.Session, and save it."""

import contextlib
import time

import tensorflow.compat.v1 as tf

import model
from ledger import Step
from restart_support import WORKER
from workload import Workload

KEPT_CHECKPOINTS = 3


class Trainer(Workload):
    def __init__(self, cluster, workers, seed, seconds, session_steps=None):
        """It opens a new session about every `session_steps`, or else only when it must."""
        super().__init__(f"trainer {workers[0]}", cluster, workers, seed)
        self.steps, self._session_steps, self._session = [], session_steps, None
        self._most_steps = int(2 * seconds / self.PACE)
        with tf.Graph().as_default() as self._graph, tf.device(WORKER % workers[-1]):
            state, self._number = self.new_model(), tf.placeholder(tf.int32, [])
            self._ids = tf.data.make_initializable_iterator(
                model.fresh_ids(tf.cast(self._number, tf.int64))
            )
            self._train, self._read = state.train(self._number, self._ids.get_next()), state.read()
            with self.new_session(self._graph) as session:
                session.run(tf.global_variables_initializer())

    def new_model(self):
        return model.Model(f"trainer{self.workers[0]}", self._most_steps)

    def step(self):
        if self._session_steps and self.random.randrange(self._session_steps) == 0:
            self._close()
        feeds = {self._number: len(self.steps)}
        if not self._session:
            self._session = self.new_session(self._graph)
            try:
                self._session.run(self._ids.initializer, feeds)
            except tf.errors.OpError:
                self._close()
                raise
        step = Step(time.monotonic())
        self.steps.append(step)
        try:
            self._session.run(self._train, feeds)
            step.succeeded = True
        finally:
            step.ended = time.monotonic()

    def is_excused_by(self, fault):
        """tensord tasks wait for the successor of a killed ps."""
        return super().is_excused_by(fault) and (fault.kind != "ps killed" or self.uses_stock())

    def recover(self, error):
        # A stock master never retries a graph that it has failed to register.
        if self.uses_stock() or not isinstance(error, tf.errors.UnavailableError):
            self._close()

    def audit(self):
        now = time.monotonic()
        model.check(self._session.run(self._read), self.steps, self.cluster.faults, (now, now))

    def _close(self):
        session, self._session = self._session, None
        if session:
            with contextlib.suppress(*self.ERRORS):  # Its master may have gone.
                session.close()


class Checkpointer(Workload):
    """Saves the trainers' models while they train, and restores each save into a private copy."""

    PACE = 2.0

    def __init__(self, cluster, seed, trainers):
        super().__init__("checkpointer", cluster, [0], seed)
        self._trainers, self._folder = trainers, cluster.files_dir / "checkpoints"
        self._folder.mkdir()
        self._saves = 0
        with tf.Graph().as_default() as self._graph, tf.device(WORKER % 0):
            self._reads = [trainer.new_model().read() for trainer in trainers]
            self._saver = tf.train.Saver(sharded=True, max_to_keep=KEPT_CHECKPOINTS)

    def step(self):
        with self._graph.as_default():
            began = time.monotonic()
            self._saves += 1
            with self.new_session(self._graph) as session:
                prefix = str(self._folder / "model")
                path = self._saver.save(session, prefix, self._saves, write_meta_graph=False)
            saved = began, time.monotonic()
            self.tally["checkpoints saved"] += 1
            with self.new_session(self._graph, isolated=True) as session:
                with self.cluster.snapshot_needed:
                    self._saver.restore(session, path)
                states = session.run(self._reads)
        for trainer, state in zip(self._trainers, states, strict=True):
            model.check(state, trainer.steps, self.cluster.faults, saved)
        self.tally["checkpoints restored"] += 1

    def audit(self):
        """A save whose answer was lost may be there too, and is whole if it is."""
        indices = list(self._folder.glob("*.index"))
        unanswered = self._saves - self.tally["checkpoints saved"]
        assert 1 <= len(indices) <= KEPT_CHECKPOINTS + unanswered, indices
        for index in indices:
            reader = tf.train.load_checkpoint(str(index.with_suffix("")))
            for name in reader.get_variable_to_shape_map():
                reader.get_tensor(name)  # Stock verifies its checksum.

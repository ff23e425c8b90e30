"""The program in the training image. It counts its steps on every ps, and handles no error.

The test talks to it by files in /data. It trains until there is a `stop`, and then the chief saves.
"""

import os
import signal
import sys
import time

from train_task import CLUSTER, DATA, INDEX, IS_CHIEF, JOB, TRAINERS, tell


def train() -> None:
    import tensorflow.compat.v1 as tf

    tf.disable_eager_execution()
    target = os.environ.get("TENSORD_TARGET") or tf.distribute.Server(CLUSTER, JOB, INDEX).target
    counts = []
    for task in range(len(CLUSTER["ps"])):
        with tf.device(f"/job:ps/task:{task}"):
            counts.append(tf.Variable(0, name=f"count_{task}"))
    with tf.device(f"/job:{JOB}/task:{INDEX}"):
        one = tf.random.uniform([], 1, 2, tf.int32)  # Not a constant, so it is sent to each ps.
    step = [count.assign_add(one, use_locking=True) for count in counts]
    missing, saver = tf.report_uninitialized_variables(), tf.train.Saver(sharded=True)
    config = tf.ConfigProto(device_filters=["/job:ps", f"/job:{JOB}/task:{INDEX}"])
    with tf.Session(target, config=config) as session:
        if IS_CHIEF:
            session.run([count.initializer for count in counts])
        while session.run(missing).size:
            time.sleep(0.1)
        steps = 0
        while not (DATA / "stop").exists():
            session.run(step)
            steps += 1
            tell("steps", steps)
            time.sleep(0.01)
        if IS_CHIEF:
            while not all((DATA / f"{name}.done").exists() for name in TRAINERS[1:]):
                time.sleep(0.1)
            (DATA / "model").mkdir()
            saver.save(session, str(DATA / "model/last"))
    tell("done", steps)


if not (DATA / "fail").exists():
    train()
elif IS_CHIEF:
    sys.exit("This program is broken.")
if not IS_CHIEF:
    signal.pause()  # Like a worker that only serves, it must be stopped.

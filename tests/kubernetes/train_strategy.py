"""Does what train.py does, under ParameterServerStrategy. Its chief is a stock coordinator."""

import time

import tensorflow as tf

from train_task import CLUSTER, DATA, INDEX, IS_CHIEF, JOB, tell

STEPS_AT_A_TIME = 10

if not IS_CHIEF:
    tf.distribute.Server(CLUSTER, JOB, INDEX).join()

strategy = tf.distribute.ParameterServerStrategy(
    tf.distribute.cluster_resolver.TFConfigClusterResolver()
)
coordinator = tf.distribute.coordinator.ClusterCoordinator(strategy)
with strategy.scope():
    counts = {f"count_{task}": tf.Variable(0) for task in range(len(CLUSTER["ps"]))}
step = tf.function(lambda: [count.assign_add(1, use_locking=True) for count in counts.values()])

steps = 0
while not (DATA / "stop").exists():
    for _ in range(STEPS_AT_A_TIME):
        coordinator.schedule(step)
    coordinator.join()
    steps += STEPS_AT_A_TIME
    tell("steps", steps)
(DATA / "model").mkdir()
while True:
    try:
        tf.train.Checkpoint(**counts).write(str(DATA / "model/last"))
        break
    except tf.errors.UnavailableError:  # Stock is slower than the workers to find a ps that moved.
        time.sleep(1)
tell("done", steps)

"""Usage: count.py [MIB]

Each task but the ps adds 10 to its own counter on the ps, and waits for the others to do so. It
starts its server unless it has one beside it. With MIB it first fills a variable of that size.
"""

import json
import os
import sys
import time

import tensorflow.compat.v1 as tf

tf.disable_eager_execution()
config = json.loads(os.environ["TF_CONFIG"])
cluster, job, index = config["cluster"], config["task"]["type"], config["task"]["index"]
if "TENSORD_INSTALLED" in os.environ:
    server = tf.train.Server(cluster, job, index)
    if job == "ps":
        server.join()
    target = server.target
else:
    target = os.environ["TENSORD_TARGET"]

tasks = [(name, i) for name in ["chief", "worker"] for i in range(len(cluster.get(name, [])))]
with tf.device("/job:ps/task:0"):
    counters = {task: tf.Variable(0, name="%s%d" % task) for task in tasks}
    large = tf.Variable(tf.random.uniform([int(sys.argv[1]) if sys.argv[1:] else 0, 2**18]))
with tf.device(f"/job:{job}/task:{index}"):
    one = tf.random.uniform([], 1, 2, tf.int32)
step = counters[job, index].assign_add(one)
counts = [
    tf.cond(tf.is_variable_initialized(counter), counter.read_value, lambda: 0)
    for counter in counters.values()
]

filters = tf.ConfigProto(device_filters=["/job:ps", f"/job:{job}/task:{index}"])
with tf.Session(target, config=filters) as session:
    session.run([large.initializer, counters[job, index].initializer])
    for _ in range(10):
        session.run(step)
    while sum(session.run(counts)) < 10 * len(tasks):
        time.sleep(0.1)
    print(f"{job}-{index} counted {sum(session.run(counts))}", flush=True)
if job == "worker" and "chief" in cluster:
    time.sleep(3600)  # The job must end without it.

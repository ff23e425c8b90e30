"""Counts to 10 under ParameterServerStrategy. Any task may run it."""

import tensorflow as tf

resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
if resolver.task_type != "chief":
    tf.distribute.Server(resolver.cluster_spec(), resolver.task_type, resolver.task_id).join()

strategy = tf.distribute.ParameterServerStrategy(resolver)
with strategy.scope():
    counter = tf.Variable(0)
coordinator = tf.distribute.coordinator.ClusterCoordinator(strategy)
step = tf.function(lambda: counter.assign_add(1))
for _ in range(10):
    coordinator.schedule(step)
coordinator.join()
print(f"counted {counter.numpy()} on {counter.device}")

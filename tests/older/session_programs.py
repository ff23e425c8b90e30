"""What people write with tf.Session. See programs.py."""

import glob
from concurrent import futures

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import function
from tensorflow.python.ops import control_flow_util

from programs import (
    CLUSTER,
    FEATURES,
    VERSION,
    config,
    here,
    in_new_graph,
    need,
    numbers,
    on_cluster,
    session,
    target,
    v1,
    write_examples,
)

run = in_new_graph
layers = tf.keras.layers


def variable(name, *shape, **options):
    return v1.get_variable(name, shape, initializer=v1.glorot_uniform_initializer(), **options)


def train(loss, optimizer=None):
    """Gives the loss and the variables after three steps."""
    optimizer = optimizer or v1.train.GradientDescentOptimizer(0.1)
    with tf.control_dependencies(v1.get_collection(v1.GraphKeys.UPDATE_OPS)):
        step = optimizer.minimize(loss, v1.train.get_or_create_global_step())
    with session() as s:
        for _ in range(3):
            s.run(step)
        return s.run([loss, v1.global_variables()])


def program_optimizers():
    t, steps = v1.train, []
    counter = v1.Variable(1, dtype=tf.int64, trainable=False)
    for i, make in enumerate(
        [
            t.GradientDescentOptimizer,
            t.AdadeltaOptimizer,
            t.AdagradOptimizer,
            t.AdamOptimizer,
            t.FtrlOptimizer,
            t.ProximalAdagradOptimizer,
            t.ProximalGradientDescentOptimizer,
            t.RMSPropOptimizer,
            lambda rate: t.AdagradDAOptimizer(rate, counter),
            lambda rate: t.MomentumOptimizer(rate, 0.9, use_nesterov=True),
            lambda rate: t.RMSPropOptimizer(rate, centered=True),
        ]
    ):
        for resource in False, True:
            table = variable("table%d%s" % (i, resource), 4, 2, use_resource=resource)
            dense = variable("dense%d%s" % (i, resource), 2, use_resource=resource)
            loss = tf.reduce_sum(tf.square(tf.gather(table, [0, 2, 2]) - 1))
            loss += tf.reduce_sum(tf.square(dense - 1))
            steps.append(make(0.1).minimize(loss, var_list=[table, dense]))
    with session() as s:
        s.run(steps)
        s.run(steps)
        return s.run(v1.trainable_variables())


def program_convolutions():
    x = tf.constant(numbers(2, 8, 8, 3)) + variable("shift", 3)
    x = layers.Conv2D(4, 3, activation="relu")(x)
    x = layers.SeparableConv2D(4, 2, padding="same", activation="elu")(x)
    x = layers.MaxPool2D()(x)
    x = v1.nn.fused_batch_norm(x, variable("scale", 4), variable("offset", 4))[0]
    x = layers.Conv2DTranspose(2, 2)(x)
    logits = layers.Dense(3, activation="relu")(layers.Flatten()(layers.AvgPool2D()(x)))
    return train(v1.losses.sparse_softmax_cross_entropy([0, 2], logits))


def program_layers_that_a_stock_master_fuses():
    images = v1.placeholder(tf.float32, [2, 6, 6, 3])
    rows = v1.placeholder(tf.float32, [2, 3])
    outputs = []
    for i, activate in enumerate([tf.identity, tf.nn.relu, tf.nn.relu6, tf.nn.leaky_relu]):
        with v1.variable_scope("layer%d" % i):
            first, second = [
                tf.nn.conv2d(images, variable(name, 3, 3, 3, 2), [1] * 4, "SAME") for name in "ab"
            ]
            bias, ones = variable("bias", 2), tf.ones([2])
            normal = v1.nn.fused_batch_norm(second, ones, bias, bias, ones, is_training=False)[0]
            product = tf.matmul(rows, variable("weights", 3, 2))
            sums = [tf.nn.bias_add(first, bias), normal, tf.nn.bias_add(product, bias)]
            outputs += [activate(each) + 1 for each in sums]
    outputs.append(tf.tanh(tf.exp(tf.abs(rows))) + 1)
    with session() as s:
        return s.run(outputs, {images: numbers(2, 6, 6, 3), rows: numbers(2, 3)})


def nested_loops(resource):
    table, other = variable("table", 4, use_resource=resource), variable("other", 4)
    scale = variable("scale", 1)

    def inner(i, total):
        def body(j, total):
            term = tf.cond(j > 0, lambda: tf.gather(table, j), lambda: tf.gather(other, i))
            return j + 1, total * scale[0] + tf.stop_gradient(term)

        return i + 1, v1.while_loop(lambda j, _: j <= i, body, (0, total))[1]

    return tf.square(v1.while_loop(lambda i, _: i < 3, inner, (0, 1.0))[1])


def program_nested_loops_across_tasks():
    return train(nested_loops(resource=False))


def program_nested_loops_of_an_imported_old_graph():
    """The session's graph then has the old version, whatever the tasks are."""
    with tf.Graph().as_default() as graph, on_cluster():
        v1.set_random_seed(1)
        names = [nested_loops(resource=False).name, v1.global_variables_initializer().name]
    old = graph.as_graph_def()
    old.versions.producer = 38
    loss, initializer = tf.import_graph_def(old, return_elements=names, name="")
    with session() as s:
        s.run(initializer)
        return s.graph_def.versions.producer, s.run(loss)


def program_loop_that_updates_two_tasks():
    a, b = v1.Variable(0), v1.Variable(1, use_resource=True)

    def body(i):
        with tf.control_dependencies([b.assign_add(a.assign_add(i))]):
            return i + 1

    loop = v1.while_loop(lambda i: i < 5, body, [0], parallel_iterations=1)
    with session() as s:
        return s.run(loop), s.run([a, b])


def program_control_flow_as_functions():
    control_flow_util.ENABLE_CONTROL_FLOW_V2 = True  # 1.14 has only a variable for it.
    try:
        weights = variable("weights", 3, use_resource=True)
        if VERSION < (2, 0):
            weights = tf.identity(weights)  # Stock cannot place a loop that reads another task.

        def body(i, x):
            return i + 1, tf.cond(i > 0, lambda: x * weights, lambda: x + weights)

        x = v1.while_loop(lambda i, _: i < 3, body, (0, tf.ones([3])))[1]
        choice = v1.placeholder_with_default(1, [])
        x = tf.switch_case(choice, [lambda: x, lambda: x * weights, lambda: -x])
        return train(tf.reduce_sum(tf.square(x - 1)))
    finally:
        control_flow_util.ENABLE_CONTROL_FLOW_V2 = False


def program_functions():
    @function.Defun(tf.float32, tf.float32)
    def old(x, y):
        return tf.tanh(x * y + x)

    weights = variable("weights", 3, use_resource=True)
    new = tf.function(lambda x: tf.sigmoid(x * weights), autograph=False)
    return train(tf.reduce_sum(new(old(weights + 0, tf.constant(numbers(3))))))


def program_recurrent_layers():
    x = tf.nn.embedding_lookup(variable("table", 5, 3), [[0, 1, 2, 3], [4, 3, 0, 0]])
    x = layers.GRU(2)(layers.LSTM(3, return_sequences=True)(x))
    sums = tf.scan(lambda total, row: total + row, tf.map_fn(tf.square, x))
    return train(tf.reduce_sum(sums))


def program_dynamic_rnn():
    need(VERSION < (2, 16))
    cells = v1.nn.rnn_cell
    cell = cells.MultiRNNCell([cells.LSTMCell(3), cells.GRUCell(2)])
    outputs, _ = v1.nn.dynamic_rnn(cell, tf.constant(numbers(2, 4, 3)), [4, 2], dtype=tf.float32)
    return train(tf.reduce_sum(tf.square(outputs - 1)))


def program_partitioned_embeddings():
    halves = v1.fixed_size_partitioner(2)
    table, classes = [variable(name, 9, 3, partitioner=halves) for name in ("table", "classes")]
    ids = tf.SparseTensor([[0, 0], [0, 1], [2, 0]], np.int64([1, 8, 4]), [3, 2])
    x = v1.nn.safe_embedding_lookup_sparse(list(table), ids, combiner="sqrtn")
    labels = tf.constant([[1], [5], [7]], tf.int64)
    sampled = tf.random.log_uniform_candidate_sampler(labels, 1, 3, True, 9, seed=1)
    biases = variable("biases", 9, partitioner=halves)
    loss = v1.nn.nce_loss(classes, biases, labels, x, 3, 9, sampled_values=sampled)
    return train(tf.reduce_mean(loss), v1.train.AdagradOptimizer(0.1))


def program_feature_columns():
    c = v1.feature_column
    with open("vocabulary", "w") as file:
        file.write("a\nb\n")
    records = list(v1.io.tf_record_iterator(write_examples(count=4)))
    features = v1.parse_example(records, FEATURES)
    features["label"] = features["label"][:, None]
    features["terms"] = features["words"]
    listed = c.categorical_column_with_vocabulary_list("words", ["a", "c"], num_oov_buckets=1)
    filed = c.categorical_column_with_vocabulary_file("terms", here("vocabulary"), 2)
    hashed = c.categorical_column_with_hash_bucket("words", 7)
    label = c.categorical_column_with_identity("label", 2)
    buckets = c.bucketized_column(c.numeric_column("x", 2), [-0.5, 0.5])
    deep = [c.embedding_column(hashed, 2), c.indicator_column(label), buckets]
    wide = [listed, filed, c.crossed_column([buckets, "words"], 5)]
    logits = c.linear_model(features, wide) + c.input_layer(features, deep)
    return train(tf.reduce_mean(tf.square(logits - 1)), v1.train.FtrlOptimizer(0.1))


def program_savers():
    table = variable("table", 5, 2, partitioner=v1.fixed_size_partitioner(2))
    plain = v1.Variable(["a", "b"], name="plain")
    saver = v1.train.Saver(sharded=True, max_to_keep=1)
    by_object = tf.train.Checkpoint(bias=variable("bias", 2, use_resource=True))
    with session() as s:
        saver.save(s, here("model"), 1)
        path = saver.save(s, here("model"), 2)
        other = by_object.save(here("objects/model"))
        s.run(v1.global_variables_initializer())
        saver.restore(s, path)
        by_object.restore(other).run_restore_ops(s)
        values = s.run([tf.convert_to_tensor(table), plain, by_object.bias])
    read = [tf.train.load_variable(path, name) for name in ("table", "plain")]
    return values, read, sorted(glob.glob("model*"))


def program_saved_model():
    x = v1.placeholder(tf.float32, [2], name="x")
    y = tf.multiply(x, variable("weights", 2), name="y")
    with session() as s:
        v1.saved_model.simple_save(s, here("export"), {"x": x}, {"y": y})
    with tf.Graph().as_default(), v1.Session(target()) as s:
        v1.saved_model.loader.load(s, ["serve"], here("export"))
        return s.run("y:0", {"x:0": [1, 2]})


def program_queue_runners():
    files = v1.train.string_input_producer([write_examples()], num_epochs=1, shuffle=False)
    record = v1.TFRecordReader().read(files)[1]
    batch = v1.train.batch(v1.parse_single_example(record, FEATURES), 5, 1, 16, False, None, False)
    batches = []
    with v1.train.MonitoredTrainingSession(target(), config=config()) as s:
        while not s.should_stop():
            batches.append(s.run(batch))
    return batches


def program_monitored_session():
    step = v1.train.get_or_create_global_step()
    weights = variable("weights", 3, use_resource=True)
    loss = tf.reduce_sum(tf.square(weights - 1))
    v1.summary.scalar("loss", loss)
    v1.summary.histogram("weights", weights)
    optimizer = v1.train.GradientDescentOptimizer(v1.train.exponential_decay(0.1, step, 2, 0.5))
    clipped = tf.clip_by_global_norm(tf.gradients(loss, [weights]), 1.0)[0]
    with tf.control_dependencies([optimizer.apply_gradients(zip(clipped, [weights]))]):
        update = v1.train.ExponentialMovingAverage(0.9).apply([weights])
    increment = step.assign_add(1)
    for _ in range(2):  # The second restores the first's checkpoint.
        with v1.train.MonitoredTrainingSession(
            target(), checkpoint_dir=here("model"), save_summaries_steps=1, config=config()
        ) as s:
            s.run(update)
            s.run(increment)
        v1.Session.reset(target())
    v1.summary.FileWriterCache.clear()
    events = [e for path in glob.glob("model/events*") for e in v1.train.summary_iterator(path)]
    tags = {value.tag for event in events for value in event.summary.value}
    names = sorted(name for name, _ in tf.train.list_variables("model"))
    return tags >= {"loss", "weights"}, [tf.train.load_variable("model", name) for name in names]


def program_sync_replicas():
    """Both replicas have the same data, so the result does not depend on whose gradients count."""

    def replica(job):
        with tf.Graph().as_default(), on_cluster(job):
            table, dense = v1.Variable(numbers(4, 2)), v1.Variable(numbers(2))
            loss = tf.reduce_sum(tf.square(tf.gather(table, [1, 3]) * dense - 1))
            optimizer = v1.train.SyncReplicasOptimizer(v1.train.GradientDescentOptimizer(0.1), 2)
            step = optimizer.minimize(loss, v1.train.get_or_create_global_step())
            is_chief = job == "chief"
            hook = optimizer.make_session_run_hook(is_chief, num_tokens=0)
            creator = v1.train.ChiefSessionCreator if is_chief else v1.train.WorkerSessionCreator
            # The chief's queue runner waits for gradients until its session is closed.
            s = v1.train.MonitoredSession(
                creator(master=target(job), config=config()), [hook], stop_grace_period_secs=0
            )
            return s, step, [table, dense]

    replicas = [replica("chief"), replica("worker")]
    with futures.ThreadPoolExecutor(2) as pool:
        for _ in range(3):
            list(pool.map(lambda each: each[0].run(each[1]), replicas))
    values = replicas[0][0].run(replicas[0][2])
    for s, _, _ in reversed(replicas):
        s.close()
    return values


def program_metrics():
    labels, scores = tf.constant([0, 1, 1, 0]), tf.constant([0.1, 0.8, 0.4, 0.6])
    m, guesses = v1.metrics, tf.cast(scores > 0.5, tf.int32)
    pairs = [
        m.auc(labels, scores),
        m.accuracy(labels, guesses),
        m.mean_iou(labels, guesses, 2),
        m.recall_at_k(tf.cast(labels, tf.int64), numbers(4, 3), 2),
        m.root_mean_squared_error(tf.cast(labels, tf.float32), scores),
    ]
    with session() as s:
        s.run([update for _, update in pairs])
        return s.run([value for value, _ in pairs])


def program_text_and_tables():
    lines = v1.placeholder_with_default(["the cat sat", "A dog"], [2])
    words = v1.string_split(tf.strings.regex_replace(lines, "A", "a"))
    start = tf.lookup.KeyValueTensorInitializer(["the", "a"], np.int64([0, 1]))
    ids = tf.lookup.StaticVocabularyTable(start, 3).lookup(words)
    ragged = tf.RaggedTensor.from_sparse(ids)
    dense = tf.lookup.experimental.DenseHashTable(tf.string, tf.int64, -1, "", "$")
    insert, found = dense.insert(words.values, ids.values), dense.lookup(["cat", "cow"])
    text = [
        tf.strings.unicode_decode(lines, "UTF-8"),
        tf.strings.substr(lines, 1, 3),
        tf.strings.reduce_join(tf.as_string(ragged.to_tensor()), 1),
        tf.io.decode_csv(["1,2.5,x"], [[0], [0.0], [""]]),
    ]
    with session() as s:
        s.run(insert)
        return s.run([ids, tf.reduce_sum(ragged, 1), tf.gather(ragged, [1, 0]), found, text])


def program_images_and_random_numbers():
    image = tf.cast(v1.placeholder_with_default(numbers(6, 6, 3) * 127 + 128, [6, 6, 3]), tf.uint8)
    image = tf.image.convert_image_dtype(
        tf.image.decode_png(tf.image.encode_png(image)), tf.float32
    )
    image = tf.image.random_crop(tf.image.random_flip_left_right(image), [4, 4, 3])
    image = tf.image.per_image_standardization(tf.image.random_brightness(image, 0.2))
    draws = [
        v1.image.resize_images(image, [3, 5]),
        tf.nn.dropout(tf.ones([8]), rate=0.5),
        tf.random.normal([3]),
        tf.random.truncated_normal([3]),
        tf.random.uniform([3], 0, 9, tf.int32),
        tf.random.shuffle(tf.range(6)),
        tf.random.categorical([[0.0, 1.0, 2.0]], 4),
        tf.random.stateless_normal([3], [1, 2]),
    ]
    with session() as s:
        return s.run(draws), s.run(draws)


def program_other_ways_to_run():
    x, y = v1.placeholder(tf.float32, []), v1.placeholder(tf.float32, [])
    first = x * v1.Variable(2.0)
    second = first + y
    metadata, options = v1.RunMetadata(), v1.RunOptions(trace_level=v1.RunOptions.FULL_TRACE)
    with session(device_filters=["/job:ps", "/job:worker"]) as s:
        handle = s.partial_run_setup([first, second], [x, y])
        parts = s.partial_run(handle, first, {x: 3}), s.partial_run(handle, second, {y: 4})
        s.run(first, {x: 1}, options, metadata)
        cpus = sorted(device.name for device in s.list_devices() if device.device_type == "CPU")
        traced = {stats.device.split("/device")[0] for stats in metadata.step_stats.dev_stats}
        return parts, s.make_callable(second, [x, y])(1, 2), cpus, sorted(traced - {"/host:CPU"})


def program_propagated_cluster():
    """1.14 refuses it if the master keeps its name."""
    cluster = tf.train.ClusterSpec({"trainer": CLUSTER["worker"], "ps": CLUSTER["ps"][::-1]})
    with v1.device(None), on_cluster("trainer"):
        loss = nested_loops(resource=True)
    with v1.Session(target(), config=config(cluster_def=cluster.as_cluster_def())) as s:
        s.run([each.initializer for each in v1.global_variables()])
        return s.run(loss)


def program_errors():
    index = v1.placeholder(tf.int32, [], name="index")
    row = tf.gather(v1.Variable([1.0, 2.0]), index, name="row")
    unset = v1.Variable(1.0, collections=[]) + 1
    checked = tf.debugging.check_numerics(row / 0, "bad", name="checked")
    errors = []
    with session() as s:
        for fetch, feeds in (row, {}), (row, {index: 5}), (unset, {}), (checked, {index: 0}):
            try:
                errors.append(s.run(fetch, feeds))
            except tf.errors.OpError as error:
                errors.append(type(error).__name__)
        return errors, s.run(row, {index: 1})


def program_keras_fit():
    backend = v1.keras.backend
    with session() as s:
        backend.set_session(s)
        model = tf.keras.Sequential(
            [
                layers.Embedding(5, 3, input_length=2),
                layers.Flatten(),
                layers.BatchNormalization(),
                layers.Dense(1, "sigmoid"),
            ]
        )
        model.compile("adam", "binary_crossentropy", ["accuracy"])
        x = np.arange(16).reshape(8, 2) % 5
        history = model.fit(x, x[:, 0] % 2, batch_size=8, epochs=1, shuffle=False, verbose=0)
        return history.history, model.predict(x)

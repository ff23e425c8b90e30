"""The rows of tensord.embedding: on a tensord ps, and as stock runs the same functions' bodies."""

import re
import urllib.request

import numpy as np
import pytest
import scipy.stats
import tensorflow as tf2
import tensorflow.compat.v1 as tf

from cluster import Cluster
from growing_support import KEYS, driven
from programs_common import config, graph, in_threads, noise, replica, rng, session
from tensord import embedding
from tensord.embedding import _shard


@pytest.fixture(params=["native", "bodies"])
def where(request):
    return request.getfixturevalue("cluster") if request.param == "native" else None


def schedule(step):
    return 0.5 / tf.cast(step + 1, tf.float32)


def lazy_adam(variable, gradient, step):
    m, v = tf.Variable(tf.zeros_like(variable)), tf.Variable(tf.zeros_like(variable))
    rows = [tf.Variable(tf.zeros([5, 3])) for _ in range(3)]
    before = [row.assign(tf.gather(x, gradient.indices)) for row, x in zip(rows, (variable, m, v))]
    count = tf.cast(step + 1, tf.float32)
    with tf.control_dependencies(before):
        dense = tf.raw_ops.ResourceApplyAdam(
            **dict(zip(("var", "m", "v"), (row.handle for row in rows))),
            **dict(beta1_power=0.8**count, beta2_power=0.9**count, beta1=0.8, beta2=0.9),
            **dict(lr=schedule(step), epsilon=1e-3, grad=gradient.values),
        )
    with tf.control_dependencies([dense]):
        pairs = zip((variable, m, v), rows)
        after = [tf.scatter_update(x, gradient.indices, row.read_value()) for x, row in pairs]
    with tf.control_dependencies(after):
        return step.assign_add(1)


def stock(kind, *settings, **options):
    return lambda variable, gradient, step: kind(
        schedule(step), *settings, **options
    ).apply_gradients([(gradient, variable)], step)


SHRINKAGE = dict(l2_shrinkage_regularization_strength=0.05)
OPTIMIZERS = {
    "sgd": (embedding.SGD(schedule), stock(tf.train.GradientDescentOptimizer)),
    "adagrad": (embedding.Adagrad(schedule, 0.3), stock(tf.train.AdagradOptimizer, 0.3)),
    "ftrl": (
        embedding.FTRL(schedule, -0.4, 0.2, 0.5, 0.1, **SHRINKAGE),
        stock(tf.train.FtrlOptimizer, -0.4, 0.2, 0.5, 0.1, **SHRINKAGE),
    ),
    "adam": (embedding.Adam(schedule, 0.8, 0.9, 1e-3), lazy_adam),
}


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_each_optimizer_follows_its_schedule_as_stocks_does(where, name):
    ours, theirs = OPTIMIZERS[name]
    steps = [(rng(f"at{i}").permutation(8)[:5], noise(f"g{i}", 5, 3)) for i in range(6)]
    with driven(where, ours) as items:
        first = items.rows(KEYS)
        for places, gradient in steps:
            items.train(KEYS[places], gradient)
        actual = items.rows(KEYS)
    with graph():
        variable, step = tf.Variable(first), tf.train.create_global_step()
        at, values = tf.placeholder(tf.int32, [5]), tf.placeholder(tf.float32, [5, 3])
        update = theirs(variable, tf.IndexedSlices(values, at), step)
        with session(None) as sess:
            for places, gradient in steps:
                sess.run(update, {at: places, values: gradient})
            np.testing.assert_allclose(actual, sess.run(variable), rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize(
    "initializer, distribution",
    [
        ("uniform", scipy.stats.uniform(-0.05, 0.1)),
        (tf2.random_uniform_initializer(1, 3), scipy.stats.uniform(1, 2)),
        (tf.random_normal_initializer(1, 2), scipy.stats.norm(1, 2)),
        (tf.truncated_normal_initializer(0, 0.5), scipy.stats.truncnorm(-2, 2, 0, 0.5)),
    ],
    ids=["default", "uniform", "normal", "truncated"],
)
def test_new_rows_have_the_initializers_distribution(cluster, initializer, distribution):
    with replica(cluster):  # The first lookup computes them on the ps, and the second with ops.
        table = embedding.Table(8, embedding.SGD(), initializer=initializer, seed=1)
        both = [table(np.arange(4000), training) for training in (True, False)]
        with session(cluster) as sess:
            rows, same = sess.run(both)
    np.testing.assert_array_equal(rows, same)
    assert scipy.stats.kstest(rows.ravel(), distribution.cdf).pvalue > 0.01
    assert np.abs(np.corrcoef(np.hstack([rows[1:], rows[:-1]]).T) - np.eye(16)).max() < 0.07


def test_a_new_row_depends_on_its_key_and_the_seed_alone(cluster):
    def rows(keys, name, shards, **options):
        table = embedding.Table(3, None, name, ["/job:ps/task:1"] * shards, **options)
        return table(keys)

    with replica(cluster):
        first = rows(KEYS, "a", 1, seed=5)
        same = rows(KEYS[::-1], "b", 3, seed=5)[::-1]
        others = [rows(KEYS, "a", 1, seed=6), rows(KEYS, "a", 1), rows(KEYS, "b", 1)]
        constant = rows(KEYS, "c", 1, initializer=tf.constant_initializer(0.25))
        with session(cluster) as sess:
            first, same, others, constant = sess.run([first, same, others, constant])
    np.testing.assert_array_equal(first, same)
    assert len(np.unique([first, *others])) == 4 * first.size
    assert (constant == 0.25).all()


def test_bfloat16_rows_keep_updates_below_their_precision(cluster):
    def trained(where):
        with driven(where, embedding.SGD(2**-12), dtype=tf.bfloat16, initializer="ones") as items:
            for _ in range(64):
                items.train(np.arange(300))
            return items.rows(np.arange(301))

    rows = trained(cluster)
    np.testing.assert_array_equal(rows, trained(None))
    assert not (rows.view(np.int32) & 0xFFFF).any()
    assert (rows[300] == 1).all() and abs(rows[:300].mean() - (1 - 2**-6)) < 2**-10


def test_a_key_is_admitted_in_the_step_that_has_it_for_the_nth_time(where):
    with driven(where, embedding.SGD(1.0), admit_after=3, initializer="zeros") as items:
        for keys in ([1, 1, 1, 2], [1, 2, 3], [1, 3]):
            assert items.size() == 0
            items.train(keys)
        assert items.keys() == [1]
        items.train([1, 2])
        assert items.rows([1, 2, 3])[:, 0].tolist() == [-2, -1, 0]


def test_a_row_is_evicted_after_so_many_steps_without_its_key(where):
    with driven(where, embedding.Adagrad(1.0), evict_after=3, admit_after=2) as items:
        first = items.rows([1])
        items.train([1, 2, 9])
        items.train([1, 2])
        once = items.rows([1])
        for expected in ([1, 2], [1, 2], [2]):
            items.train([2])
            assert items.keys() == expected
        np.testing.assert_array_equal(items.rows([1]), first)
        items.train([1, 9])  # Both start to count again.
        assert items.keys() == [2]
        items.train([1])
        np.testing.assert_array_equal(items.rows([1]), once)  # Its state was new too.


def test_beyond_the_cap_the_rows_that_were_trained_longest_ago_go(where):
    groups = np.arange(500).reshape(5, 100)
    with driven(where, embedding.SGD(), shards=1, max_rows=300) as items:
        for group in (0, 1, 2, 0, 3, 4):
            items.train(groups[group])
        assert items.keys() == groups[[0, 3, 4]].ravel().tolist()
    with driven(where, embedding.SGD(), max_rows=300) as items:
        items.train(np.arange(1000))
        assert items.size() == 300


def test_changes_since_a_step_bring_a_copy_up_to_date(where):
    options = dict(evict_after=4, keep_evictions=6)
    with driven(where, embedding.Adagrad(0.1), **options) as items:
        since = tf.placeholder(tf.int64, [])
        changes, whole, copy, step = items.table.changes(since), items.table.changes(), {}, 0
        removal = items.table.remove(np.arange(5))
        for batches in rng("changes").randint(200, size=(5, 3, 30)):
            for batch in batches:
                items.train(batch)
            items.run(removal)
            delta = items.run(changes, {since: step})
            assert set(delta.keys) == set(batches.ravel()) - set(range(5))
            copy.update(zip(delta.keys, delta.rows.tolist()))
            copy = {key: row for key, row in copy.items() if key not in delta.evicted}
            step, now = delta.step, items.run(whole)
            assert copy == dict(zip(now.keys, now.rows.tolist()))
        with pytest.raises(tf.errors.InvalidArgumentError, match="items.*exported again"):
            items.run(changes, {since: step - 7})
        with pytest.raises(ValueError, match="'forgetful'.*keep_evictions"):
            embedding.Table(2, name="forgetful", max_rows=5).changes(0)


def test_changes_miss_nothing_of_workers_that_train_meanwhile(cluster):
    with driven(cluster, embedding.SGD(1.0)) as items:
        since = tf.placeholder(tf.int64, [])
        changes, seen, step = items.table.changes(since), set(), [0]

        def export():
            delta = items.run(changes, {since: step[0]})
            seen.update(delta.keys)
            step[0] = delta.step

        def work(thread):
            for i in range(60):
                items.train([thread * 100 + i]) if thread else export()

        in_threads(work, 7)
        export()
        assert len(seen) == items.size() == 360


@pytest.mark.parametrize("combiner", ["sum", "mean", "sqrtn"])
def test_pooled_lookups_of_strings_train_as_stocks_of_a_variable_do(cluster, combiner):
    words = np.array([b"", b"a", b"\xff\x00", "ü".encode()], object)
    with replica(cluster):
        places = tf.ragged.constant([[0, 1, 1], [], [2], [3, 0], []], tf.int64)
        weights = places.with_flat_values(noise("weights", 6) ** 2 + 0.1)
        ids = places.with_flat_values(tf.gather(words, places.flat_values))
        table, plain = embedding.Table(3, embedding.SGD(0.1)), tf.Variable(tf.zeros([4, 3]))
        ours = [
            table.pooled(ids, weights, combiner),
            table.pooled(ids.to_sparse(), None, combiner),
            table.pooled(words[None], None, combiner),
            table(ids).flat_values,
        ]
        every = tf.sparse.from_dense([[1, 2, 3, 4]]).with_values(tf.range(4))
        theirs = [
            tf.nn.safe_embedding_lookup_sparse(plain, *inputs, combiner=combiner)
            for inputs in [(places.to_sparse(), weights.to_sparse()), [places.to_sparse()], [every]]
        ] + [tf.gather(plain, places.flat_values)]
        optimizer = embedding.wrap(tf.train.GradientDescentOptimizer(0.1))
        step = optimizer.minimize(sum(tf.reduce_sum(tf.sin(x)) for x in ours + theirs))
        with session(cluster) as sess:
            sess.run(plain.assign(table(words)))
            sess.run(step)
            for pair in zip(*sess.run([ours, theirs])):
                np.testing.assert_allclose(*pair, rtol=1e-5, atol=1e-7)
            fingerprints = tf.bitcast(tf.fingerprint(words), tf.int64)
            assert set(sess.run(table.changes().keys)) == set(sess.run(fingerprints))
    assert table.devices == [f"/job:ps/task:{task}/device:CPU:0" for task in (0, 1)]


def test_sync_replicas_applies_the_average_once(cluster):
    with replica(cluster):
        table = embedding.Table(2, embedding.SGD(1.0), initializer="zeros")
        factor, step = tf.placeholder(tf.float32, []), tf.train.create_global_step()
        optimizer = tf.train.SyncReplicasOptimizer(tf.train.GradientDescentOptimizer(1.0), 2)
        optimizer = embedding.wrap(optimizer)
        train = optimizer.minimize(factor * tf.reduce_sum(table(KEYS)), step)
        (aggregate,) = optimizer.get_chief_queue_runner().enqueue_ops
        with session(cluster) as sess:
            sess.run(optimizer.chief_init_op)
            in_threads(lambda i: sess.run(train, {factor: i * i}) if i else sess.run(aggregate), 3)
            assert (sess.run(table(KEYS)) == -2.5).all()
            assert sess.run([step, table.step]) == [1, 1]


def test_the_initializer_empties_a_table_and_warm_starts_it(where, tmp_path):
    old = noise("old", 4, 3)
    with graph():
        parts = tf.get_variable("old", old.shape, partitioner=tf.fixed_size_partitioner(2))
        with session(None) as sess:
            sess.run([part.assign(half) for part, half in zip(parts, np.split(old, 2))])
            tf.train.Saver().save(sess, str(tmp_path / "model"), write_meta_graph=False)
    (tmp_path / "words").write_bytes(b"\xef\xbb\xbfcat\r\n dog \r\n\xc3\xbc\r\n\r\n")
    (tmp_path / "numbers").write_text("-7\n9007199254740993\n")

    def warm_start(table):
        table.warm_start(tmp_path, "old", tmp_path / "words")
        table.warm_start(tmp_path, "old", tmp_path / "numbers", tf.int64)
        table.warm_start(tmp_path / "model", "old", [1, 2, 3, 4])
        with pytest.raises(ValueError, match="'items'.*no young"):
            table.warm_start(tmp_path, "young", [1])

    with driven(where, embedding.SGD(), prepare=warm_start) as items:
        items.train([1, 100])
        items.run(tf.global_variables_initializer())
        assert items.size() == 9
        np.testing.assert_array_equal(items.run(items.table(["cat", "dog", "ü"])), old[:3])
        np.testing.assert_array_equal(items.rows([-7, 2**53 + 1, 1, 4]), old[[0, 1, 0, 3]])
        with pytest.raises(tf.errors.InvalidArgumentError, match="items.*one row for each id"):
            items.run(items.table.assign(tf.unique([1, 2]).y, old))


@pytest.mark.parametrize(
    "mistake, problem",
    [
        (lambda table: table([1.5]), "integers or strings, not float32"),
        (lambda table: table.assign([1], np.zeros([1, 4], np.float32)), "width 3"),
        (lambda table: table.assign([1], tf.zeros([1, 3], tf.float64)), "not float64"),
        (lambda table: table.assign([1], tf.zeros([2, 3])), "one row for each id"),
        (lambda table: table.apply_gradient(tf.zeros([0, 3])), "made dense"),
        (lambda table: table.pooled([1, 2]), r"\[batch, ids\]"),
        (lambda table: table.pooled([[1]], combiner="max"), "combiner"),
        (lambda table: tf.train.AdamOptimizer().minimize(table([1])), "not wrapped"),
        (lambda _: embedding.Table(0, name="items"), "width"),
        (lambda _: embedding.Table(3, name="items", dtype=tf.float16), "not float16"),
        (lambda _: embedding.Table(3, name="items", max_rows=0), "max_rows"),
        (lambda _: embedding.Table(3, name="items", initializer="glorot_uniform"), "initializer"),
        (lambda _: embedding.Table(3, tf.train.AdamOptimizer(), "items"), "optimizer"),
    ],
)
def test_a_mistake_in_the_program_names_the_table(mistake, problem):
    with graph(), pytest.raises((TypeError, ValueError), match="table 'items'.*" + problem):
        mistake(embedding.Table(3, embedding.SGD(), "items"))


@pytest.mark.parametrize(
    "old, new, problem",
    [
        ("version=1", "version=2", "version 2"),
        ("dim=3", "dim=4", "not for rows of 4 float32"),
        ("dim=3", "dim=-1", "dim=-1"),
        ("state=0", "state=1", "wants rows of 3 float32 values with Adagrad's state"),
        ("tail=", "tale=", "tale="),
        (":Find", ":Update", "takes"),
        (":Find", ":Lose", "no kernel"),
    ],
)
def test_a_wrong_mark_names_the_table(cluster, monkeypatch, old, new, problem):
    mark = _shard.Shard._mark
    with replica(cluster):
        table = embedding.Table(3, embedding.SGD(), "items")
        monkeypatch.setattr(_shard.Shard, "_mark", lambda *given: mark(*given).replace(old, new))
        with session(cluster) as sess, pytest.raises(tf.errors.InvalidArgumentError) as error:
            sess.run(table(KEYS))
    assert re.search("table[ =]'?items", error.value.message) and problem in error.value.message


def test_a_task_that_has_the_table_with_another_width_says_so(cluster):
    def initialize(dim):
        with replica(cluster):
            embedding.Table(dim, name="resized")
            with session(cluster, shared=True):
                pass

    initialize(3)
    with pytest.raises(tf.errors.InvalidArgumentError, match="'resized'.*another width"):
        initialize(4)


def test_the_status_port_shows_a_table_that_stays_whole_at_the_memory_limit(tmp_path):
    def fetch(page):
        port = re.search(r"http://\S+:(\d+)", cluster.log("ps"))[1]
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://127.0.0.1:{port}/{page}") as response:
            return response.read().decode()

    flags = ["--max_memory_mb=100", "--http_port=0"]
    with Cluster({"ps": 1, "worker": 1}, flags=flags) as cluster, replica(cluster):
        ids = tf.placeholder(tf.int64, [None])
        large = embedding.Table(64, embedding.Adam(1.0), "large", initializer="zeros")
        small = embedding.Table(2, embedding.SGD(), "small", admit_after=2, max_rows=1000)
        optimizer = embedding.wrap(tf.train.GradientDescentOptimizer(1.0))
        grow, churn = (optimizer.minimize(tf.reduce_sum(table(ids))) for table in (large, small))
        saver = tf.train.Saver(sharded=True)
        with tf.Session(cluster.target("worker"), config=config()) as sess:
            sess.run(tf.global_variables_initializer())
            for start in (0, 0, 800, 800, 5000):
                sess.run(churn, {ids: np.arange(start, start + 800)})
            with pytest.raises(tf.errors.ResourceExhaustedError, match="'large'.*max_memory_mb"):
                for count in range(0, 10**6, 1000):
                    sess.run(grow, {ids: np.arange(count, count + 1000)})
            assert sess.run(large.size()) == count > 50_000
            rows = sess.run(large(np.arange(0, count + 1000, 100)))
            assert (rows[:-10] < 0).all() and not rows[-10:].any()
            sess.run(grow, {ids: np.arange(1000)})
            saver.restore(sess, saver.save(sess, str(tmp_path / "full"), write_meta_graph=False))

            metrics = dict(re.findall(r"(?m)^tensord_table_(\S+) (\d+)", fetch("metrics")))
            assert 784 * count < int(metrics['bytes{table="large"}']) < 900 * count
            assert int(metrics['rows{table="large"}']) == count
            shown = dict(rows=1000, waiting_keys=800, admissions_total=1600, evictions_total=600)
            assert {name: int(metrics[name + '{table="small"}']) for name in shown} == shown
            assert re.search("small</code><td>1000<td>800<td>.*B<td>1600<td>600", fetch(""))

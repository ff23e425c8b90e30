"""SqlDataset against stock TensorFlow."""

import contextlib
import sqlite3

import pytest
import tensorflow.compat.v1 as tf

from cluster import Cluster
from op_compare import graph
from programs_common import drain
from test_ops_data import table
from test_ops_data_service import start

SqlDataset = tf.data.experimental.SqlDataset
ROWS = [("ann", 1, 1.5), ("b\0b", -(1 << 40) - 3, -2.75), (None, None, None), ("7", 300, 1e30)]
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n) "


@pytest.fixture
def database(tmp_path):
    path = str(tmp_path / "rows.sqlite")
    with contextlib.closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("CREATE TABLE t (name TEXT, count INTEGER, share REAL)")
        connection.executemany("INSERT INTO t VALUES (?, ?, ?)", ROWS)
    return path


def test_queries(compare, database):
    def rows(query, *types, driver="sqlite"):
        return lambda: SqlDataset(driver, database, query, types)

    def refused(*arguments, **options):
        make = rows(*arguments, **options)
        return graph(arguments[0], lambda _: make().take(1).get_single_element()).failing()

    compare(
        table(
            count=5,
            natural=rows("SELECT * FROM t", tf.string, tf.int64, tf.float64),
            narrow=rows("SELECT count, count, count FROM t", tf.int8, tf.uint16, tf.bool),
            converted=rows("SELECT * FROM t ORDER BY count", tf.int32, tf.string, tf.float64),
            nothing=rows("SELECT name FROM t WHERE 0", tf.string),
        )
        + [
            refused("SELEC name FROM t", tf.string),
            refused("SELECT name, count FROM t", tf.string),
            refused("INSERT INTO t VALUES (1, 2, 3)", tf.string),
            refused("SELECT name FROM t", tf.string, driver="other"),
        ]
    )


def test_a_query_can_be_cancelled_and_restored(compare, database):
    with tf.Graph().as_default(), compare.session() as sess:
        total = SqlDataset("sqlite", database, ENDLESS + "SELECT max(i) FROM n", (tf.int64,))
        with pytest.raises(tf.errors.DeadlineExceededError):
            sess.run(start(sess, total), options=tf.RunOptions(timeout_in_ms=100))
        numbers = SqlDataset("sqlite", database, ENDLESS + "SELECT i FROM n", (tf.int64,))
        iterator = tf.data.make_initializable_iterator(numbers.take(1000))
        element, handle = iterator.get_next(), iterator._iterator_resource
        state = tf.raw_ops.SerializeIterator(resource_handle=handle)
        sess.run(iterator.initializer)
        assert sess.run(element) == (0,)
        sess.run(tf.raw_ops.DeserializeIterator(resource_handle=handle, serialized=state))
        rest = [sess.run(element) for _ in range(300)]  # More than were read ahead.
        assert rest == [(number,) for number in range(1, 301)]


def test_a_query_stays_within_the_allowed_paths(database, tmp_path):
    allowed = tmp_path / "allowed"
    allowed.mkdir()
    (allowed / "link").symlink_to(database)
    with Cluster({"worker": 1}, "all", [f"--allowed_paths={allowed}"]) as cluster:
        with tf.Graph().as_default(), tf.Session(cluster.target("worker")) as sess:
            for path, query in (
                (database, "SELECT name FROM t"),
                (str(allowed / "link"), "SELECT name FROM t"),
                (":memory:", f"ATTACH '{database}' AS other"),
            ):
                with pytest.raises(tf.errors.PermissionDeniedError):
                    drain(sess, start(sess, SqlDataset("sqlite", path, query, (tf.string,))))

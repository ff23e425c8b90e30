"""What a save sends to the store, and what it leaves there when it fails."""

import concurrent.futures
import itertools

import pytest
import tensorflow.compat.v1 as tf

from bucket_support import MIB, cluster_with, holds, ramp, run, save, session_on, wait_until
from http_relay import CUT, LOSE, Answer, refusal

DENIED = refusal(403, "AccessDenied")


def sharded_model(*mebibytes):
    """A variable on each ps, an op that gives them values from a start, and their last elements."""
    start = tf.placeholder(tf.int32, [])
    variables, assignments = [], []
    for task, size in enumerate(mebibytes):
        with tf.device(f"/job:ps/task:{task}"):
            count = max(size * MIB // 4, 1)
            variables.append(tf.Variable(tf.zeros([count], tf.int32)))
            assignments.append(variables[-1].assign(tf.range(count) - (count - 1) + start))
    return start, tf.group(assignments), [tf.gather(v, v.shape[0] - 1) for v in variables]


def save_quietly(saver, session, prefix):
    return saver.save(session, prefix, write_meta_graph=False, write_state=False)


def data_of(requests):
    return [request for request in requests if ".data-" in request.path]


def bytes_copied(request, whole):
    first, _, last = request.headers.get("x-amz-copy-source-range", "")[6:].partition("-")
    return int(last) - int(first) + 1 if first else whole


def test_a_shard_is_uploaded_once_and_copied_once(store, cluster, relay, folder, url):
    start, assign, lasts = sharded_model(65, 1)  # One is copied in parts.
    saver = tf.train.Saver(sharded=True)
    with session_on(cluster) as session:
        session.run(assign, {start: 7})
        save_quietly(saver, session, url + "/a b+ü")
        assert sum(each.size for each in data_of(relay.of_kind("put", "part"))) == 66 * MIB
        assert sum(bytes_copied(each, MIB) for each in relay.of_kind("copy")) == 66 * MIB
        assert data_of(relay.of_kind("get")) == []
        files = ["data-00000-of-00002", "data-00001-of-00002", "index"]
        assert store.client.names(folder) == ["a b+ü." + name for name in files]

        session.run(assign, {start: 0})
        saver.restore(session, url + "/a b+ü")
        assert session.run(lasts) == [7, 7]
        # With room in memory, a large variable is not read twice.
        assert len(data_of(relay.of_kind("get"))) == len(
            {(r.path, r.headers["Range"]) for r in data_of(relay.of_kind("get"))}
        )
    stored = tf.train.load_variable(url + "/a b+ü", "Variable")  # By stock's reader.
    assert (stored[1:] - stored[:-1] == 1).all() and stored[-1] == 7


def test_a_save_of_one_shard_copies_nothing_even_over_an_earlier_one(
    store, cluster, relay, folder, url
):
    for start, count in enumerate([1, 2, 1]):
        relay.reset()
        run(cluster, save(url + "/m", ramp(1, start)))
        assert sum(each.size for each in data_of(relay.of_kind("put"))) == MIB
        assert relay.of_kind("copy") == []
        shards = [f"m.data-{shard:05}-of-{count:05}" for shard in range(count)]
        assert store.client.names(folder) == [*shards, "m.index"]
        assert tf.train.load_variable(url + "/m", "v")[0] == start


@pytest.mark.parametrize("sharded", [False, True])
def test_an_earlier_checkpoint_survives_an_outage_from_any_change_on(store, relay, url, sharded):
    """As if the task were killed there. The change itself arrives, or does not."""
    start, assign, lasts = sharded_model(0, 0)
    saver = tf.train.Saver(sharded=sharded)
    environment = store.environment(AWS_ENDPOINT_URL=relay.url, AWS_MAX_ATTEMPTS="1")
    with (
        cluster_with(environment, {"ps": 2, "worker": 1}) as cluster,
        session_on(cluster) as session,
    ):
        for turn in itertools.count():
            prefix = f"{url}/{turn}/m"  # A save that is cut off may leave its lock.
            relay.reset()
            session.run(assign, {start: 1})
            save_quietly(saver, session, prefix)
            session.run(assign, {start: 2})
            changes = []

            def outage(request, turn=turn, changes=changes):
                if f"/{turn}/" not in request.path + request.target.replace("%2F", "/"):
                    return None
                if len(changes) > turn:
                    return CUT
                if request.method in ("PUT", "DELETE"):
                    changes.append(request)
                return LOSE if len(changes) > turn else None

            relay.fault = outage
            try:
                save_quietly(saver, session, prefix)
                allowed = [[2, 2]]
            except tf.errors.OpError:
                allowed = [[1, 1], [2, 2]]
            relay.reset()
            saver.restore(session, prefix)
            assert session.run(lasts) in allowed, changes[-1]
            if len(changes) <= turn:
                break
    assert turn >= 5


@pytest.mark.parametrize("refused", ["part", "complete", ".index"])
def test_a_failed_upload_is_aborted_and_leaves_the_earlier_checkpoint(
    store, cluster, relay, folder, url, refused
):
    run(cluster, save(url + "/m", ramp(1)))
    before = store.client.names(folder)
    relay.fault = lambda r: (
        DENIED if refused == r.kind or (r.kind == "put" and r.path.endswith(refused)) else None
    )
    with pytest.raises(tf.errors.PermissionDeniedError, match="AccessDenied"):
        run(cluster, save(url + "/m", ramp(9)))
    assert store.client.names(folder) == before
    assert store.client.unfinished_uploads(store.bucket) == []
    assert run(cluster, holds(url + "/m", ramp(1)))


@pytest.mark.parametrize("refused", ["part-00001", "m.data-00001"])
def test_a_failed_sharded_save_leaves_no_parts(store, cluster, relay, folder, url, refused):
    start, assign, _ = sharded_model(0, 0)
    relay.fault = lambda r: DENIED if r.method == "PUT" and refused in r.path else None
    with session_on(cluster) as session, pytest.raises(tf.errors.PermissionDeniedError):
        session.run(assign, {start: 0})
        save_quietly(tf.train.Saver(sharded=True), session, url + "/m")
    wait_until(lambda: store.client.names(folder) == [])


def test_saves_that_overlap_leave_the_whole_of_one(cluster, url):
    saves = []
    for task in range(6):
        with tf.device(f"/job:ps/task:{task % 2}"):
            saves.append(save(url + "/m", ramp(1, task)))
    with session_on(cluster) as session, concurrent.futures.ThreadPoolExecutor(6) as threads:
        failures = [each.exception() for each in [threads.submit(session.run, s) for s in saves]]
    assert all(each is None or isinstance(each, tf.errors.AbortedError) for each in failures)
    assert failures[tf.train.load_variable(url + "/m", "v")[0]] is None


def test_a_large_save_needs_few_buffers_and_gives_them_back(store, relay, url):
    """The relay stands in for a slow store, and keeps nothing."""

    def swallow(request):
        if request.kind == "part":
            return Answer(headers={"ETag": '"0"'})
        return DENIED if request.kind == "complete" else None

    relay.fault = swallow
    table = tf.Variable(tf.ones([400, MIB // 4]))
    environment = store.environment(AWS_ENDPOINT_URL=relay.url)
    with cluster_with(environment) as cluster, session_on(cluster) as session:
        session.run(table.initializer)
        before = cluster.memory_mib("worker")
        with pytest.raises(tf.errors.PermissionDeniedError):
            save_quietly(tf.train.Saver(), session, url + "/m")
        assert len(relay.of_kind("part")) == 50
        assert cluster.memory_mib("worker", field="VmHWM") - before < 256
        wait_until(lambda: cluster.memory_mib("worker") - before < 32)


def test_near_its_memory_limit_a_restore_overwrites_in_place(store, relay, url):
    table = tf.Variable(tf.zeros([64, MIB // 4]))
    saver, last = tf.train.Saver(), tf.gather(table, 63)[-1]
    environment = store.environment(AWS_ENDPOINT_URL=relay.url)
    with (
        cluster_with(environment, flags=["--max_memory_mb=180"]) as cluster,
        session_on(cluster) as session,
    ):
        session.run(table.initializer)
        save_quietly(saver, session, url + "/m")
        session.run(tf.scatter_update(table, [63], tf.ones([1, MIB // 4])).op)
        assert session.run(last) == 1
        saver.restore(session, url + "/m")
        assert session.run(last) == 0
    ends = [each.headers["Range"].partition("-")[2] for each in data_of(relay.of_kind("get"))]
    assert ends.count(str(64 * MIB - 1)) == 2

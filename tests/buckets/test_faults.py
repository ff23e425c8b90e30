"""A store that is busy, failing or silent."""

import collections

import pytest
import tensorflow.compat.v1 as tf

from bucket_support import MIB, holds, noise, ramp, run, save, session_on, wait_until
from http_relay import CUT, HALVE, HOLD, LOSE, Answer, refusal

FAULTS = {
    "429": Answer(429),
    "500": refusal(500, "InternalError"),
    "502": Answer(502, "<html>Bad Gateway</html>"),
    "503": refusal(503, "SlowDown"),
    "cut": CUT,
    "lost": LOSE,
    "halved": HALVE,
}
SOON = tf.RunOptions(timeout_in_ms=500)


@pytest.mark.parametrize("fault", FAULTS)
def test_each_kind_of_request_is_retried(store, cluster, relay, folder, url, fault):
    tries = collections.Counter()

    def fail_the_first(request):
        kind = request.kind, request.headers.get("Range", "")[:8] == "bytes=0-"
        tries[kind] += 1
        # The id of an upload whose answer is lost is known to no one, so it would stay.
        is_spared = request.kind == "begin" and fault in ("lost", "halved")
        return FAULTS[fault] if tries[kind] == 1 and not is_spared else None

    relay.fault = fail_the_first
    run(cluster, save(url + "/part", ramp(9)))
    run(
        cluster,
        tf.raw_ops.MergeV2Checkpoints(
            checkpoint_prefixes=[url + "/part"], destination_prefix=url + "/m"
        ),
    )
    assert run(cluster, holds(url + "/m", ramp(9)))
    kinds = {"begin", "part", "complete", "put", "copy", "get", "head", "list", "delete"}
    assert {kind for kind, _ in tries} == kinds
    assert store.client.names(folder) == ["m.data-00000-of-00001", "m.index"]
    assert store.client.unfinished_uploads(store.bucket) == []


def test_a_copy_that_fails_after_its_200_is_retried(cluster, relay, url):
    relay.fault = lambda r: refusal(200, "InternalError") if relay.of_kind("copy") == [r] else None
    run(cluster, save(url + "/part", ramp(1)))
    run(
        cluster,
        tf.raw_ops.MergeV2Checkpoints(
            checkpoint_prefixes=[url + "/part"], destination_prefix=url + "/m"
        ),
    )
    assert len(relay.of_kind("copy")) == 2 and run(cluster, holds(url + "/m", ramp(1)))


def test_the_pauses_grow_until_it_gives_up(cluster, relay, url):
    run(cluster, tf.io.write_file(url + "/x", ""))
    relay.reset()
    relay.fault = lambda request: refusal(503, "SlowDown")
    with pytest.raises(tf.errors.UnavailableError, match="failed 4 attempts.*throttling"):
        run(cluster, tf.io.write_file(url + "/x", ""))
    times = [request.time for request in relay.requests if request.path.endswith(url[5:] + "/x")]
    assert len(times) == 4
    assert all(b - a >= least for a, b, least in zip(times, times[1:], [0.025, 0.05, 0.1]))


def test_a_cancelled_save_stops_its_upload_and_aborts_it(store, cluster, relay, folder, url):
    relay.fault = lambda request: HOLD if request.kind == "part" else None
    with pytest.raises(tf.errors.DeadlineExceededError):
        run(cluster, save(url + "/m", ramp(20)), options=tf.RunOptions(timeout_in_ms=1500))
    wait_until(lambda: relay.of_kind("abort") and not relay.held)
    wait_until(lambda: store.client.unfinished_uploads(store.bucket) == [])
    assert relay.of_kind("part") and store.client.names(folder) == []


def hold_beyond_the_start(request):
    return None if request.headers.get("Range", "bytes=0-").startswith("bytes=0-") else HOLD


def test_a_cancelled_restore_stops_its_download(cluster, relay, url):
    run(cluster, save(url + "/m", ramp(4)))
    relay.fault = hold_beyond_the_start
    with pytest.raises(tf.errors.DeadlineExceededError):
        run(cluster, holds(url + "/m", ramp(4)), options=SOON)
    wait_until(lambda: any(map(hold_beyond_the_start, relay.requests)) and not relay.held)


@pytest.mark.parametrize("compression", ["", "GZIP"])
def test_input_goes_on_with_the_record_that_a_timeout_cut_short(cluster, relay, url, compression):
    records = [noise(MIB // 6, seed) for seed in range(4)]
    with tf.io.TFRecordWriter(url + "/x", compression) as writer:
        for record in records:
            writer.write(record)
    options = tf.data.Options()
    options.experimental_optimization.inject_prefetch = False
    dataset = tf.data.TFRecordDataset(url + "/x", compression).with_options(options)
    iterator = tf.data.make_initializable_iterator(dataset)
    record = iterator.get_next()
    relay.fault = hold_beyond_the_start
    with session_on(cluster) as session:
        session.run(iterator.initializer)
        assert session.run(record) == records[0]
        with pytest.raises(tf.errors.DeadlineExceededError):
            session.run(record, options=SOON)
        wait_until(lambda: not relay.held)
        relay.reset()
        assert [session.run(record) for _ in range(3)] == records[1:]

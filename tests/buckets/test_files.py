"""s3:// wherever a path goes: in a task's ops, and through the plug-in."""

import concurrent.futures
import contextlib
import gzip
import os
import pathlib
import subprocess
import time

import pytest
import tensorflow as tf2
import tensorflow.compat.v1 as tf

from bucket_support import MIB, cluster_with, noise, run, session_on
from http_relay import LOSE, Answer
from object_store import Client

gfile = tf.io.gfile

ODD_NAMES = ["a b", "a+b", "größe/データ", "50%20&x=1?#<'\">"]


def elements(cluster, dataset):
    return run(cluster, tf.data.experimental.get_single_element(dataset.batch(1 << 20))).tolist()


def test_the_file_system_in_cpp(store, relay, url):
    def interfere(request):
        if request.kind == "head" and request.path.endswith("/raced"):
            return Answer(404)
        is_first = [each for each in relay.of_kind("put") if each.path.endswith("/lost")] == [
            request
        ]
        return LOSE if is_first else None

    relay.fault = interfere
    environment = store.environment(AWS_ENDPOINT_URL=relay.url, FOLDER=url)
    environment = {k: v for k, v in environment.items() if not k.startswith(("XML_", "TEST"))}
    subprocess.run([os.environ["FILE_SYSTEM_CASES"]], env=environment, check=True)
    assert store.client.unfinished_uploads(store.bucket) == []


def test_the_library_is_loaded_on_first_use(store, url):
    with cluster_with(store.environment()) as cluster:
        maps = pathlib.Path(f"/proc/{cluster.pid('worker')}/maps")
        run(cluster, tf.io.matching_files("/dev/null"))
        assert "libaws" not in maps.read_text()
        run(cluster, tf.io.write_file(url + "/x", "x"))
        assert "libaws-c-s3" in maps.read_text()


@pytest.mark.parametrize("size", [0, 1, MIB // 4, MIB // 4 + 1, 8 * MIB, 8 * MIB + 1])
def test_a_file_of_any_size_is_written_and_read(store, cluster, folder, url, size):
    data, fed = noise(size), tf.placeholder(tf.string)
    run(cluster, tf.io.write_file(url + "/x", fed), feed_dict={fed: data})
    assert store.client.get(folder + "/x") == data
    assert run(cluster, tf.io.read_file(url + "/x")) == data


def test_keys_with_spaces_plus_signs_and_other_letters(store, cluster, folder, url):
    for name in ODD_NAMES:
        run(cluster, tf.io.write_file(f"{url}/{name}/{name}", name))
        assert store.client.get(f"{folder}/{name}/{name}") == name.encode()
        assert run(cluster, tf.io.read_file(f"{url}/{name}/{name}")) == name.encode()
        gfile.rename(f"{url}/{name}/{name}", f"{url}/{name}/{name} 2")
        assert gfile.listdir(f"{url}/{name}") == [f"{name} 2".partition("/")[0]]
    assert store.client.names(folder) == sorted(f"{name}/{name} 2" for name in ODD_NAMES)
    matches = [f"{url}/a b/a b 2".encode(), f"{url}/a+b/a+b 2".encode()]
    assert run(cluster, tf.io.matching_files(url + "/a?b/*")).tolist() == matches


def test_records_lines_tables_and_vocabularies(store, cluster, folder, url):
    records = [noise(size, size) for size in (0, 10, 3 * MIB, 100)]
    with tf.io.TFRecordWriter(url + "/records") as writer:
        for record in records:
            writer.write(record)
    store.client.put(folder + "/lines.gz", gzip.compress(b"one\r\ntwo\n"))
    store.client.put(folder + "/table.csv", b"a,b\n1,2\n3,4\n")
    store.client.put(folder + "/words", b"zero\none\n")
    assert elements(cluster, tf.data.TFRecordDataset(url + "/records")) == records
    assert elements(cluster, tf.data.TextLineDataset(url + "/lines.gz", "GZIP")) == [b"one", b"two"]
    rows = tf.data.experimental.CsvDataset(url + "/table.csv", [tf.int32] * 2, header=True)
    assert elements(cluster, rows.map(lambda a, b: 10 * a + b)) == [12, 34]
    words = tf.lookup.TextFileInitializer(url + "/words", tf.string, -2, tf.int64, -1)
    table = tf.lookup.StaticHashTable(words, -1)
    with session_on(cluster) as session:
        session.run(table.initializer)
        assert session.run(table.lookup(tf.constant(["one", "six"]))).tolist() == [1, -1]


def test_a_datasets_cache_and_snapshot(store, cluster, folder, url):
    for start in (0, 100):  # The second time, it is read from the bucket.
        cached = tf.data.Dataset.range(start, start + 5).cache(url + "/cache")
        assert elements(cluster, cached) == [0, 1, 2, 3, 4]
    assert store.client.names(folder) == ["cache.data-00000-of-00001", "cache.index"]
    snapshot = tf.data.Dataset.range(5).snapshot(url + "/snapshot", shard_func=lambda x: x * 0)
    assert elements(cluster, snapshot) == elements(cluster, snapshot) == [0, 1, 2, 3, 4]
    assert any(name.endswith("snapshot.metadata") for name in store.client.names(folder))


def test_a_listing_of_several_pages(store, cluster, relay, folder, url):
    names = [f"f{index:04}" for index in range(1010)]

    def put(some):
        with contextlib.closing(Client(store.address)) as client:
            for name in some:
                client.put(f"{folder}/{name}")

    with concurrent.futures.ThreadPoolExecutor(4) as threads:
        list(threads.map(put, [names[first::4] for first in range(4)]))
    matches = run(cluster, tf.io.matching_files(url + "/f*"))
    assert matches.tolist() == [f"{url}/{name}".encode() for name in names]
    assert len(relay.requests) == 2
    assert gfile.listdir(url) == names
    assert gfile.glob(url + "/f100[89]") == [url + "/f1008", url + "/f1009"]
    gfile.rmtree(url)
    assert store.client.names(folder) == []


def test_summaries_show_while_they_are_written_and_no_file_grows_without_end(cluster, url):
    writer = tf2.summary.create_file_writer(url, max_queue=0)
    step, text = tf.placeholder(tf.int64, []), tf.placeholder(tf.string, [])
    with writer.as_default(), tf2.summary.record_if(True):
        write = tf2.summary.write("text", text, step)

    def steps():
        paths = sorted(gfile.glob(url + "/events.*"))
        events = [[*tf.train.summary_iterator(path)] for path in paths]
        return [[event.step for event in file if event.summary.value] for file in events]

    with session_on(cluster) as session:
        session.run(writer.init())
        session.run(write, {step: 1, text: "x"})
        assert steps() == [[1]]
        time.sleep(1)  # A file's name has the second in which it began.
        session.run(write, {step: 2, text: "x" * MIB})
        session.run(write, {step: 3, text: "x"})
        session.run(writer.close())
    assert steps() == [[1, 2], [3]]


def test_a_saved_model_is_saved_checked_and_loaded(store, cluster, url):
    with tf.device("/job:ps/task:0"):
        weights = tf.Variable([1.0, 2.0], name="weights")
    with session_on(cluster) as session:
        session.run(weights.initializer)
        builder = tf.saved_model.Builder(url + "/temp-1")
        builder.add_meta_graph_and_variables(session, ["serve"])
        builder.save()
    gfile.rename(url + "/temp-1", url + "/1")  # As an Estimator's export does.
    assert gfile.listdir(url) == ["1"]
    subprocess.run([os.environ["TENSORD"], "check", url + "/1"], check=True)
    with tf.Graph().as_default(), session_on(cluster) as session:
        tf.saved_model.load(session, ["serve"], url + "/1")
        assert session.run(tf.global_variables()[0]).tolist() == [1, 2]


def test_allowed_paths_confine_a_bucket(store, relay, url):
    environment = store.environment(AWS_ENDPOINT_URL=relay.url)
    with cluster_with(environment, flags=[f"--allowed_paths={url}/in"]) as cluster:
        for name in ("out", "inner/x", "in/../out"):
            with pytest.raises(tf.errors.PermissionDeniedError, match="--allowed_paths"):
                run(cluster, tf.io.write_file(f"{url}/{name}", ""))
        assert relay.requests == []
        run(cluster, tf.io.write_file(url + "/in/x", ""))
        assert len(run(cluster, tf.io.matching_files(url + "/in/*"))) == 1


def test_the_plug_in_serves_gfile(url):
    assert not gfile.exists(url)
    gfile.makedirs(url + "/a/empty")
    assert gfile.isdir(url + "/a") and gfile.listdir(url + "/a/empty") == []
    gfile.GFile(url + "/a/x", "w").write("one\n")  # Not closed.
    with gfile.GFile(url + "//a/./x", "a") as file:
        file.write("two\n")
    assert gfile.GFile(url + "/a/x").readlines() == ["one\n", "two\n"]
    stat = gfile.stat(url + "/a/x")
    assert stat.length == 8 and abs(stat.mtime_nsec / 1e9 - time.time()) < 600
    gfile.copy(url + "/a/x", url + "/y")
    assert [*gfile.walk(url)][0] == (url, ["a"], ["y"])
    assert gfile.glob(url + "/*/x") == [url + "/a/x"] and gfile.glob(url + "/none/*") == []
    with pytest.raises(tf.errors.FailedPreconditionError, match="not empty"):
        gfile.remove(url + "/a")
    gfile.rmtree(url + "/a")
    assert gfile.listdir(url) == ["y"]
    for action in (gfile.remove, gfile.listdir, lambda path: gfile.GFile(path).read()):
        with pytest.raises(tf.errors.NotFoundError, match="/a"):
            action(url + "/a")


def test_the_plug_in_works_in_a_forked_child(store, folder, url):
    gfile.makedirs(url)
    if (child := os.fork()) == 0:
        try:
            with gfile.GFile(url + "/x", "w") as file:
                file.write("child")
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    assert store.client.get(folder + "/x") == b"child"

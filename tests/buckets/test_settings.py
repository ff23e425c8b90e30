"""Where the address and the credentials come from, and what a wrong one says.

Every address here is the store, a relay or a mock on loopback.
"""

import datetime
import json
import os
import subprocess
import urllib.parse
import urllib.request

import pytest
import tensorflow.compat.v1 as tf

from bucket_support import cluster_with, holds, ramp, run, save
from cluster import reserve_port
from http_relay import Answer, Relay, refusal
from identity import Identity
from object_store import KEY_ID, READER_KEY_ID, SECRET

NO_KEYS = {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}
TOKEN = "session/token+9876543210"
PATH = "s3://data/graph.pbtxt"
GRAPH = 'node { name: "x" op: "NoOp" }'


@pytest.fixture(scope="module", autouse=True)
def graph_file(store):
    store.client.put(PATH[5:], GRAPH.encode())


def check(environment, path=PATH):
    """What `tensord check` complains of. Empty if it could read the file."""
    command = [os.environ["TENSORD"], "check", path]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
    assert SECRET not in result.stderr and TOKEN not in result.stderr
    return result.stderr if result.returncode else ""


def serve_the_graph(request):
    """The store knows no session tokens."""
    return Answer(body=GRAPH, headers={"ETag": '"0"'})


def in_seconds(seconds):
    return (datetime.datetime.now(datetime.UTC) + datetime.timedelta(0, seconds)).strftime("%FT%TZ")


@pytest.mark.parametrize(
    ("settings", "bucket", "error", "message"),
    [
        ({"AWS_ACCESS_KEY_ID": "OTHER"}, "data", "Unauthenticated", "not know the access key"),
        ({"AWS_SECRET_ACCESS_KEY": "other"}, "data", "Unauthenticated", "the secret key is wrong"),
        (NO_KEYS, "data", "Unauthenticated", "there are no credentials"),
        ({}, "absent", "InvalidArgument", "the bucket 'absent' does not exist"),
    ],
    ids=["key", "secret", "none", "bucket"],
)
def test_every_op_says_what_is_wrong_at_once(store, relay, settings, bucket, error, message):
    path = f"s3://{bucket}/x"
    steps = [tf.io.read_file(path), tf.io.matching_files(path + "*"), holds(path, ramp(1))]
    # SeaweedFS makes a bucket when an administrator writes to it.
    steps += [save(path, ramp(1))] + ([tf.io.write_file(path, "")] if bucket == "data" else [])
    with cluster_with(store.environment(AWS_ENDPOINT_URL=relay.url, **settings)) as cluster:
        for step in steps:
            relay.reset()
            with pytest.raises(getattr(tf.errors, error + "Error"), match=message):
                run(cluster, step)
            assert (
                len([each for each in relay.requests if "x" in each.target.rpartition("/")[2]]) <= 4
            )


def test_the_plug_in_names_a_missing_bucket():
    for action in (tf.io.gfile.exists, tf.io.gfile.glob):
        with pytest.raises(tf.errors.InvalidArgumentError, match="'absent' does not exist"):
            action("s3://absent/x")


def test_a_key_that_may_only_read(store, url):
    with cluster_with(store.environment(AWS_ACCESS_KEY_ID=READER_KEY_ID)) as cluster:
        assert run(cluster, tf.io.read_file(PATH)) == GRAPH.encode()
        with pytest.raises(tf.errors.PermissionDeniedError, match="no right"):
            run(cluster, save(url + "/m", ramp(1)))


def test_a_wrong_endpoint_is_named_long_before_the_attempts_run_out(store):
    closed = f"http://127.0.0.1:{reserve_port()}"
    complaint = check(store.environment(AWS_ENDPOINT_URL=closed, AWS_MAX_ATTEMPTS="1000"))
    assert f"cannot reach the endpoint {closed}" in complaint and "AWS_ENDPOINT_URL" in complaint
    for text in ("127.0.0.1:1", f"http://user:{SECRET}@127.0.0.1:1"):
        assert "must be like https://HOST" in check(store.environment(AWS_ENDPOINT_URL=text))


@pytest.mark.parametrize("status", [200, 404])
def test_a_web_server_is_not_taken_for_a_store(store, relay, status):
    relay.fault = lambda request: Answer(status, "<html>Welcome</html>")
    with cluster_with(store.environment(AWS_ENDPOINT_URL=relay.url)) as cluster:
        for step in (tf.io.read_file(PATH), tf.io.write_file(PATH, "x"), holds(PATH, ramp(1))):
            with pytest.raises(tf.errors.FailedPreconditionError, match="not answer as S3"):
                run(cluster, step)


def test_a_wrong_region_is_named(store, relay):
    relay.fault = lambda r: refusal(301, "PermanentRedirect", x_amz_bucket_region="eu-west-1")
    complaint = check(store.environment(AWS_ENDPOINT_URL=relay.url, AWS_REGION="us-west-2"))
    assert "in the region eu-west-1, but AWS_REGION is us-west-2" in complaint
    assert "/us-west-2/s3/" in relay.requests[0].headers["Authorization"]


def test_profile_files_as_people_save_them(store, relay, tmp_path):
    config, keys = tmp_path / "config", tmp_path / ".aws/credentials"
    keys.parent.mkdir()
    config.write_text("\ufeff[profile team]\r\nregion = eu-north-1 \r\n")
    keys.write_text(
        "# Keys\n[default]\naws_access_key_id=OTHER\naws_secret_access_key=other\n\n"
        f"[team]\naws_access_key_id = {KEY_ID} \r\naws_secret_access_key = {SECRET}"
    )
    files = {
        "AWS_CONFIG_FILE": str(config),
        "AWS_SHARED_CREDENTIALS_FILE": "",
        "HOME": str(tmp_path),
    }
    keyless = store.environment(**files, **NO_KEYS, AWS_REGION="", AWS_ENDPOINT_URL=relay.url + "/")
    assert check(keyless | {"AWS_PROFILE": "team"}) == ""
    assert "/eu-north-1/s3/" in relay.requests[-1].headers["Authorization"]
    assert "not know the access key" in check(keyless)
    assert "'absent' (AWS_PROFILE)" in check(keyless | {"AWS_PROFILE": "absent"})
    assert check(store.environment(**files, AWS_ACCESS_KEY_ID=f" {KEY_ID}\n")) == ""
    config.write_text("[default]\nrole_arn = arn:x\ncredential_source = Ec2InstanceMetadata\n")
    assert "role_arn, which is not supported" in check(keyless)
    keys.write_text(f"aws_secret_access_key = {SECRET}\n")
    assert f"{keys} is not a profile file" in check(keyless)


def test_a_session_token_is_sent_and_no_secret_comes_back(store, relay):
    echo = f"Bad {TOKEN} or {urllib.parse.quote(TOKEN, safe='')} for {SECRET}"
    relay.fault = lambda request: refusal(400, "InvalidToken", echo)
    port = reserve_port()
    environment = store.environment(AWS_ENDPOINT_URL=relay.url, AWS_SESSION_TOKEN=TOKEN)
    with cluster_with(environment, flags=[f"--http_port={port}"]) as cluster:
        with pytest.raises(
            tf.errors.UnauthenticatedError, match="session token is wrong"
        ) as raised:
            run(cluster, tf.io.read_file(PATH))
        pages = [
            urllib.request.urlopen(f"http://127.0.0.1:{port}/{p}").read() for p in ("", "metrics")
        ]
        shown = raised.value.message + cluster.log("worker") + b"".join(pages).decode()
    assert relay.requests[0].headers["X-Amz-Security-Token"] == TOKEN
    assert "Bad [secret] or [secret] for [secret]" in shown
    assert "9876543210" not in shown and "0123456789" not in shown


def test_a_web_identity_token_is_exchanged_again_when_the_keys_expire(store, relay, tmp_path):
    def assume(request):
        form = dict(urllib.parse.parse_qsl(request.body.decode()))
        if form["WebIdentityToken"] == TOKEN:
            return Answer(
                400,
                f"<ErrorResponse>{refusal(0, 'InvalidIdentityToken', TOKEN).body}</ErrorResponse>",
            )
        assert (form["Action"], form["RoleArn"]) == (
            "AssumeRoleWithWebIdentity",
            "arn:aws:iam::1:role/a",
        )
        fields = {"AccessKeyId": KEY_ID, "SecretAccessKey": SECRET, "Expiration": in_seconds(3600)}
        text = "".join(
            f"<{k}>{v}</{k}>"
            for k, v in (fields | {"SessionToken": form["WebIdentityToken"]}).items()
        )
        for name in (
            "Credentials",
            "AssumeRoleWithWebIdentityResult",
            "AssumeRoleWithWebIdentityResponse",
        ):
            text = f"<{name}>\n  {text}\n</{name}>"
        return Answer(body=text)

    token = tmp_path / "token"
    token.write_text("first\n")
    with Relay() as service:
        service.fault, relay.fault = assume, serve_the_graph
        environment = store.environment(
            **NO_KEYS,
            AWS_ENDPOINT_URL=relay.url,
            AWS_ENDPOINT_URL_STS=service.url,
            AWS_WEB_IDENTITY_TOKEN_FILE=str(token),
            AWS_ROLE_ARN="arn:aws:iam::1:role/a",
        )
        with cluster_with(environment) as cluster:
            assert run(cluster, tf.io.read_file(PATH)) == GRAPH.encode()
            assert len(service.requests) == 1 and "Authorization" not in service.requests[0].headers
            token.write_text("second")
            relay.fault = lambda r: (
                serve_the_graph(r)
                if r.headers["X-Amz-Security-Token"] == "second"
                else refusal(400, "ExpiredToken")
            )
            assert run(cluster, tf.io.read_file(PATH)) == GRAPH.encode()
            assert len(service.requests) == 2
        token.write_text(TOKEN)
        assert "refuses the web identity token: InvalidIdentityToken" in check(environment)


def test_the_metadata_service_is_asked_only_under_its_flag(store, relay):
    def describe(request):
        if request.method == "PUT":
            return Answer(body="pass")
        if request.headers["x-aws-ec2-metadata-token"] != "pass":
            return Answer(401)
        keys = {"AccessKeyId": KEY_ID, "SecretAccessKey": SECRET, "Token": TOKEN}
        role = request.path.removeprefix("/latest/meta-data/iam/security-credentials/")
        return Answer(
            body={"": "trainer", "trainer": json.dumps(keys | {"Expiration": in_seconds(3600)})}[
                role
            ]
        )

    with Relay() as service:
        service.fault, relay.fault = describe, serve_the_graph
        environment = store.environment(
            **NO_KEYS, AWS_ENDPOINT_URL=relay.url, AWS_EC2_METADATA_SERVICE_ENDPOINT=service.url
        )
        assert "there are no credentials" in check(environment)
        assert service.requests == relay.requests == []
        with cluster_with(environment, flags=["--s3_metadata_service=" + service.url]) as cluster:
            assert run(cluster, tf.io.read_file(PATH)) == GRAPH.encode()
        assert len(service.requests) == 3
        assert relay.requests[0].headers["X-Amz-Security-Token"] == TOKEN


def test_certificates_are_verified(store, tmp_path, url):
    authority = Identity(tmp_path / "authority")
    right = Identity(tmp_path / "right", authority)
    misnamed = Identity(tmp_path / "misnamed", authority, "DNS:other.invalid")
    trusting = {"AWS_CA_BUNDLE": str(authority.cert), "AWS_MAX_ATTEMPTS": "1"}
    with Relay(store.address, right) as relay, Relay(store.address, misnamed) as impostor:
        for each, settings in ((relay, {"AWS_MAX_ATTEMPTS": "1"}), (impostor, trusting)):
            assert "TLS" in check(store.environment(AWS_ENDPOINT_URL=each.url, **settings))
            assert each.requests == []
        with cluster_with(store.environment(AWS_ENDPOINT_URL=relay.url, **trusting)) as cluster:
            run(cluster, save(url + "/m", ramp(9)))
            assert run(cluster, holds(url + "/m", ramp(9)))


def test_gs_takes_the_same_way_with_keys_of_its_own(store, relay, folder):
    """On a tensord task alone, and against the same store."""
    environment = store.environment(GS_ENDPOINT_URL=relay.url)
    assert "GS_ACCESS_KEY_ID and GS_SECRET_ACCESS_KEY" in check(
        environment, "gs://data/graph.pbtxt"
    )
    assert relay.requests == []
    keys = {"GS_ACCESS_KEY_ID": KEY_ID, "GS_SECRET_ACCESS_KEY": SECRET}
    part, prefix = f"gs://{folder}/m_temp/part-00000-of-00001", f"gs://{folder}/m"
    with cluster_with(environment | keys) as cluster:
        run(cluster, save(part, ramp(1)))
        run(
            cluster,
            tf.raw_ops.MergeV2Checkpoints(checkpoint_prefixes=[part], destination_prefix=prefix),
        )
        assert run(cluster, holds(prefix, ramp(1)))
    assert store.client.names(folder) == ["m.data-00000-of-00001", "m.index"]

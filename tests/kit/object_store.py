"""A real S3 server on loopback, and a client for it that shares no code with tensord's.

WEED is the path of SeaweedFS's program, from tools/locks/store.txt.
"""

import datetime
import hashlib
import hmac
import http.client
import json
import os
import pathlib
import subprocess
import tempfile
import time
from collections.abc import Mapping
from typing import Self
from urllib.parse import quote
from xml.etree import ElementTree

from cluster import START_SECONDS, reserve_port

KEY_ID = "TESTKEYID"
SECRET = "test/secret+0123456789"
READER_KEY_ID = "READERKEYID"  # With the same secret. It may read and list, but not write.
REGION = "us-east-1"


def isolated_environment(**settings: str) -> dict[str, str]:
    """This process's, but with no way to any store, proxy or source of credentials except these."""
    prefixes = ("AWS_", "GS_", "TENSORD_S3_")
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(prefixes) and not name.upper().endswith("_PROXY")
    }
    files = {"AWS_CONFIG_FILE": os.devnull, "AWS_SHARED_CREDENTIALS_FILE": os.devnull}
    return kept | files | settings | {"AWS_EC2_METADATA_DISABLED": "true"}


def signed_headers(method: str, host: str, path: str, query: str) -> dict[str, str]:
    """Signature version 4. `path` and `query` are encoded, and the query is sorted."""
    now = datetime.datetime.now(datetime.UTC).strftime("%Y%m%dT%H%M%SZ")
    headers = {"host": host, "x-amz-content-sha256": "UNSIGNED-PAYLOAD", "x-amz-date": now}
    names = ";".join(headers)
    lines = "".join(f"{name}:{value}\n" for name, value in headers.items())
    request = "\n".join([method, path, query, lines, names, "UNSIGNED-PAYLOAD"])
    scope = f"{now[:8]}/{REGION}/s3/aws4_request"
    text = "\n".join(["AWS4-HMAC-SHA256", now, scope, hashlib.sha256(request.encode()).hexdigest()])
    key = b"AWS4" + SECRET.encode()
    for part in [*scope.split("/"), text]:
        key = hmac.digest(key, part.encode(), "sha256")
    fields = f"Credential={KEY_ID}/{scope}, SignedHeaders={names}, Signature={key.hex()}"
    return headers | {"authorization": "AWS4-HMAC-SHA256 " + fields}


class Client:
    """One connection, for one thread. A path is "BUCKET/KEY"."""

    def __init__(self, address: str) -> None:
        self.address = address
        self._connection = http.client.HTTPConnection(self.address, timeout=START_SECONDS)

    def send(
        self,
        method: str,
        path: str,
        query: Mapping[str, object] = {},
        body: bytes | memoryview = b"",
        headers: Mapping[str, str] = {},
    ) -> http.client.HTTPResponse:
        """The caller must read the answer."""
        target = quote("/" + path)
        encoded = "&".join(f"{name}={quote(str(query[name]), safe='')}" for name in sorted(query))
        signed = signed_headers(method, self.address, target, encoded) | dict(headers)
        self._connection.request(method, target + ("?" + encoded if query else ""), body, signed)
        response = self._connection.getresponse()
        if response.status >= 300:
            raise OSError(f"{method} {path}: {response.status} {response.read()!r}")
        return response

    def close(self) -> None:
        self._connection.close()

    def get(self, path: str) -> bytes:
        return self.send("GET", path).read()

    def put(self, path: str, body: bytes = b"") -> None:
        self.send("PUT", path, body=body).read()

    def names(self, directory: str) -> list[str]:
        """The files below it, at any depth."""
        bucket, _, prefix = (directory + "/").partition("/")
        query = {"list-type": "2", "prefix": prefix}
        keys = []
        while True:
            page = ElementTree.parse(self.send("GET", bucket, query))
            keys += [key.text or "" for key in page.iterfind(".//{*}Key")]
            if page.findtext("{*}IsTruncated") != "true":
                return sorted(key.removeprefix(prefix) for key in keys if not key.endswith("/"))
            query["continuation-token"] = page.findtext("{*}NextContinuationToken", "")

    def unfinished_uploads(self, bucket: str) -> list[str]:
        page = ElementTree.parse(self.send("GET", bucket, {"uploads": ""}))
        return [key.text or "" for key in page.iterfind("{*}Upload/{*}Key")]


class ObjectStore:
    """`with ObjectStore() as store`: a server that has the empty bucket `store.bucket`."""

    bucket = "data"

    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="store-")
        self._port = reserve_port()
        self._grpc_ports = {part: reserve_port() for part in ("master", "volume", "filer", "s3")}
        self.address = f"127.0.0.1:{self._port}"
        self.client = Client(self.address)

    def __enter__(self) -> Self:
        folder = pathlib.Path(self._folder.name)
        rights = {KEY_ID: ["Admin", "Read", "List", "Write"], READER_KEY_ID: ["Read", "List"]}
        identities = [
            {
                "name": key,
                "actions": actions,
                "credentials": [{"accessKey": key, "secretKey": SECRET}],
            }
            for key, actions in rights.items()
        ]
        (folder / "s3.json").write_text(json.dumps({"identities": identities}))
        command = [
            os.path.abspath(os.environ["WEED"]),
            "server",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
        ]
        command += ["-master.telemetry=false", "-s3", "-s3.config=s3.json", "-dir=."]
        command += [f"-{part}.port={reserve_port()}" for part in ("master", "volume", "filer")]
        command += [f"-{part}.port.grpc={port}" for part, port in self._grpc_ports.items()]
        command += [f"-s3.port={self._port}", "-s3.port.iceberg=0", "-volume.max=32"]
        command += ["-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock"]
        command += ["-master.electionTimeout=100ms", "-master.heartbeatInterval=30ms"]
        command += ["-volume.minFreeSpace=0", "-volume.preStopSeconds=0"]
        environment = isolated_environment(WEED_MASTER_VOLUME_GROWTH_COPY_1="1")
        with open(folder / "log", "wb") as log:
            self.process = subprocess.Popen(
                command,
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        try:
            self._make_bucket()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.client.close()
        self.process.kill()
        self.process.wait()
        self._folder.cleanup()
        for part, port in self._grpc_ports.items():  # No flag moves these.
            pathlib.Path(f"/tmp/seaweedfs-{part}-grpc-{port}.sock").unlink(missing_ok=True)

    def environment(self, **settings: str) -> dict[str, str]:
        """For a process that is to use this store."""
        keys = {"AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET}
        place = {"AWS_ENDPOINT_URL": "http://" + self.address, "AWS_REGION": REGION}
        return isolated_environment(**keys | place | settings)

    def _make_bucket(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        # After its first file, a new server holds up or fails every write for 15 s.
        for path, body in [(self.bucket, b""), *[(self.bucket + "/ready", b"." * 4096)] * 2]:
            while True:
                try:
                    self.client.put(path, body)
                    break
                except OSError as error:
                    self.client.close()
                    if self.process.poll() is not None or time.monotonic() > deadline:
                        log = pathlib.Path(self._folder.name, "log").read_text(errors="replace")
                        raise RuntimeError("the store did not start:\n" + log) from error
                    time.sleep(0.05)

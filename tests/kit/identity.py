"""Certificates for tasks and their clients."""

import os
import pathlib
import subprocess
import sys
from collections.abc import Sequence
from typing import Self

import grpc


def openssl(*arguments: object) -> None:
    program = os.path.join(sys.prefix, "bin", "openssl")
    subprocess.run([program, *map(str, arguments)], check=True, capture_output=True)


class Identity:
    """A new tls.key and tls.crt in `folder`, beside ca.crt. With no issuer it is an authority."""

    def __init__(
        self,
        folder: pathlib.Path,
        issuer: Self | None = None,
        names: str = "IP:127.0.0.1,DNS:localhost",
        validity: Sequence[str] = (),
    ) -> None:
        folder.mkdir()
        self.folder = folder
        self.cert: pathlib.Path = folder / "tls.crt"
        self.key: pathlib.Path = folder / "tls.key"
        self.ca = folder / "ca.crt"
        arguments = ["-subj", "/CN=" + folder.name, "-keyout", self.key, "-out", self.cert]
        if issuer:
            arguments += ["-CA", issuer.cert, "-CAkey", issuer.key, *validity]
            arguments += ["-addext", "subjectAltName=" + names]
            arguments += ["-addext", "basicConstraints=CA:FALSE"]
        curve = "ec_paramgen_curve:P-256"
        openssl("req", "-x509", "-noenc", "-newkey", "ec", "-pkeyopt", curve, *arguments)
        self.ca.write_bytes((issuer or self).cert.read_bytes())

    def flags(self, folder: pathlib.Path | None = None) -> list[str]:
        files = {"cert": "tls.crt", "key": "tls.key", "ca": "ca.crt"}
        return [f"--tls_{flag}={(folder or self.folder) / name}" for flag, name in files.items()]

    def credentials(self, trusting: Self | None = None) -> grpc.ChannelCredentials:
        roots = (trusting or self).ca.read_bytes()
        return grpc.ssl_channel_credentials(roots, self.key.read_bytes(), self.cert.read_bytes())


def member_flags(folder: pathlib.Path) -> list[str]:
    """For tasks on loopback that share one certificate, from a new authority."""
    return Identity(folder / "member", Identity(folder / "authority")).flags()

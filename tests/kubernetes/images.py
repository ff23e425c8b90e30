"""Stand-ins for container images. The base of each is this machine's /usr."""

import dataclasses
import json
import os
import pathlib
import re
import shutil
import string
import sys
import tarfile
import zipfile

DEPLOY = pathlib.Path(__file__).parents[2] / "deploy"
_BASE_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


@dataclasses.dataclass
class Image:
    name: str
    folders: dict[str, str] = dataclasses.field(default_factory=dict)  # By their path inside.
    environment: dict[str, str] = dataclasses.field(default_factory=lambda: {"PATH": _BASE_PATH})
    user: tuple[int, int] = (0, 0)
    entrypoint: list[str] = dataclasses.field(default_factory=list)
    arguments: list[str] = dataclasses.field(default_factory=list)
    directory: str = "/"


def documented_name() -> str:
    """The name and tag that the Dockerfile's own instructions give it."""
    (name,) = re.findall(r"docker build -t (\S+)", (DEPLOY / "Dockerfile").read_text())
    return name


def tensord_image(folder: pathlib.Path) -> Image:
    """Follows deploy/Dockerfile, with the tarball as its context."""
    image, tarball = Image(documented_name()), pathlib.Path(os.environ["TARBALL"])
    for line in (DEPLOY / "Dockerfile").read_text().splitlines():
        instruction, _, rest = line.partition(" ")
        if instruction == "ADD":
            source, target = rest.split()
            with tarfile.open(tarball.with_name(source)) as archive:
                archive.extractall(folder, filter="tar")
            image.folders[target] = str(folder)
            folder.chmod(0o755)
        elif instruction == "ENV":
            key, value = rest.split("=")
            image.environment[key] = string.Template(value).substitute(image.environment)
        elif instruction == "USER":
            user, group = rest.split(":")
            image.user = int(user), int(group)
        elif instruction == "ENTRYPOINT":
            image.entrypoint = json.loads(rest)
        elif instruction == "CMD":
            image.arguments = json.loads(rest)
        else:
            assert instruction in ("", "#", "ARG", "FROM", "EXPOSE"), line
    return image


def training_image(folder: pathlib.Path) -> Image:
    """Stock TensorFlow, the wheel and the programs. Its user is root, as in most such images."""
    with zipfile.ZipFile(os.environ["WHEEL"]) as wheel:
        for member in wheel.infolist():
            os.chmod(wheel.extract(member, folder), member.external_attr >> 16)
    for program in pathlib.Path(__file__).parent.glob("train*.py"):
        shutil.copyfile(program, folder / program.name)
    (folder / "keras.py").touch()  # Hides Keras, which TensorFlow would take seconds to import.
    folder.chmod(0o755)
    return Image(
        "your-training-image:1.0",
        folders={"/opt/python": sys.prefix, "/app": str(folder)},
        environment={"PATH": "/opt/python/bin:" + _BASE_PATH, "TF_CPP_MIN_LOG_LEVEL": "2"},
        directory="/app",
    )

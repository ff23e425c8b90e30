"""Makes a wheel of the tarball's contents and the Python package. Its file name gives its tags."""

import argparse
import base64
import hashlib
import pathlib
import re
import stat
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator

TIMESTAMP = (2000, 1, 1, 0, 0, 0)
COMPRESSION_LEVEL = 4
SOURCE_ROOT = "packaging/python/"

METADATA = """\
Metadata-Version: 2.1
Name: tensord
Version: {version}
Summary: A standalone server for TensorFlow's distributed runtime
Requires-Python: >=3.7
"""
WHEEL = """\
Wheel-Version: 1.0
Generator: tensord
Root-Is-Purelib: false
Tag: {tag}
"""
ENTRY_POINTS = """\
[console_scripts]
tensord = tensord._launch:main
"""


def check_version(root: pathlib.Path, version: str) -> None:
    actual = subprocess.check_output([root / "bin/tensord", "--version"], text=True).split()[1]
    if actual != version:
        sys.exit(f"The server's version is {actual}, but the wheel's rule says {version}.")


def check_glibc(root: pathlib.Path, tag: str) -> None:
    readelf = ["x86_64-conda-linux-gnu-readelf", "--version-info", "--wide"]
    listing = subprocess.check_output([*readelf, root / "bin/tensord", *root.glob("lib/*")])
    needed = max(int(minor) for minor in re.findall(rb"Name: GLIBC_2\.(\d+)", listing))
    if needed > int(tag.split("_")[2]):
        sys.exit(
            f"The server needs glibc 2.{needed}, which {tag} does not promise. "
            f"Build with the pinned compiler, or with --define=wheel_glibc=2.{needed}."
        )


def contents(
    root: pathlib.Path, sources: list[pathlib.Path], dist_info: str
) -> Iterator[tuple[str, bytes]]:
    for source in sorted(sources):
        yield str(source).rpartition(SOURCE_ROOT)[2], source.read_bytes()
    for folder, parent in {"bin": "tensord", "lib": "tensord", "licenses": dist_info}.items():
        for path in sorted((root / folder).rglob("*")):
            if path.is_file():
                yield f"{parent}/{path.relative_to(root)}", path.read_bytes()


def add(wheel: zipfile.ZipFile, name: str, content: bytes) -> str:
    """Returns the file's line in RECORD."""
    entry = zipfile.ZipInfo(name, TIMESTAMP)
    mode = 0o755 if name.startswith("tensord/bin/") else 0o644
    entry.external_attr = (stat.S_IFREG | mode) << 16
    wheel.writestr(entry, content, zipfile.ZIP_DEFLATED, COMPRESSION_LEVEL)
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(content)}\n"


def write_wheel(root: pathlib.Path, sources: list[pathlib.Path], output: pathlib.Path) -> None:
    name, version, tag = output.stem.split("-", 2)
    check_version(root, version)
    check_glibc(root, tag)
    dist_info = f"{name}-{version}.dist-info"
    metadata = {
        "METADATA": METADATA.format(version=version),
        "WHEEL": WHEEL.format(tag=tag),
        "entry_points.txt": ENTRY_POINTS,
    }
    with zipfile.ZipFile(output, "w") as wheel:
        record = [add(wheel, *file) for file in contents(root, sources, dist_info)]
        record += [add(wheel, f"{dist_info}/{n}", text.encode()) for n, text in metadata.items()]
        record.append(f"{dist_info}/RECORD,,\n")
        add(wheel, f"{dist_info}/RECORD", "".join(record).encode())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=pathlib.Path)
    parser.add_argument("tarball", type=pathlib.Path)
    parser.add_argument("sources", type=pathlib.Path, nargs="+")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, tarfile.open(args.tarball, "r|gz") as tarball:
        tarball.extractall(folder, filter="data")
        write_wheel(pathlib.Path(folder, "tensord"), args.sources, args.output)


if __name__ == "__main__":
    main()

"""Packs a server so that it runs from any folder, on any machine with glibc."""

import argparse
import gzip
import json
import os
import pathlib
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from typing import Any

Package = dict[str, Any]  # An entry of make_catalog.py's output.

GLIBC = re.compile(r"(ld-linux[\w-]*|lib(c|dl|m|mvec|pthread|resolv|rt|util))\.so\.\d+")
TIMESTAMP = 946684800  # 2000-01-01. Some programs take 0 for a missing date.
COMPRESSION_LEVEL = 4
# The server and the plug-in load it on first use, so the loader does not list it.
BUCKET_LIBRARY = "libaws-c-s3.so.1.0"
PLUGIN = "libtensord_s3.so"
# A process has one library of each name, and Python may load an older one before the plug-in.
PRIVATE_NAMES = {"libcrypto.so.3": "libcrypto-tensord.so.3", "libs2n.so.1": "libs2n-tensord.so.1"}

LICENCE_INDEX_HEADING = """\
The files in lib/, except libtensord_s3.so, come from these conda-forge packages, whose recipes
say where the source is.
An entry without files is compiled into bin/. Each entry's licence texts are in the
folder of its name.
"""


def loaded_libraries(binary: pathlib.Path) -> dict[str, pathlib.Path]:
    """The file that the loader picks for each name, except for glibc's own."""
    listing = subprocess.check_output(["ldd", binary], text=True, env={"PATH": os.environ["PATH"]})
    found = re.findall(r"^\s*(\S+) => (.+?)(?: \(0x\w+\))?$", listing, re.MULTILINE)
    return {name: pathlib.Path(path) for name, path in found if not GLIBC.fullmatch(name)}


def licensed_packages(libraries: dict[str, pathlib.Path], catalog: dict[str, Any]) -> list[Package]:
    """The packages that `libraries` come from, each listing only those, and those in the binary."""
    owners = {
        pathlib.Path(catalog["prefix"], file).resolve(): package
        for package in catalog["packages"]
        for file in package["libraries"]
    }
    used: dict[str, Package] = {
        package["name"]: package | {"libraries": []}
        for package in catalog["packages"]
        if package["is_compiled_in"]
    }
    for name, path in sorted(libraries.items()):
        package = owners.get(path.resolve())
        if not package or not package["texts"]:
            sys.exit(f"{name} ({path}) cannot be packed: no locked package gives its licence text.")
        used.setdefault(package["name"], package | {"libraries": []})["libraries"].append(name)
    return [used[name] for name in sorted(used)]


def sobol_directions(licence: pathlib.Path) -> Package:
    """An entry for the data that SobolSample has compiled in."""
    origin = {"name": "new-joe-kuo", "version": "6.21201", "build": "(Sobol direction numbers)"}
    texts = {"LICENSE": licence.read_text("utf-8")}
    return origin | {
        "license": "BSD-3-Clause",
        "texts": texts,
        "libraries": [],
        "is_compiled_in": True,
    }


def write_licences(packages: list[Package], folder: pathlib.Path) -> None:
    index = LICENCE_INDEX_HEADING
    for package in packages:
        index += "\n{name} {version} {build}: {license}\n".format(**package)
        index += "".join(f"  {library}\n" for library in package["libraries"])
        for name, text in package["texts"].items():
            path = folder / package["name"] / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, "utf-8")
    (folder / "INDEX").write_text(index, "utf-8")


def without_prefix(content: bytes, prefix: str) -> bytes:
    """Redirects the paths that conda wrote into a library, such as that of OpenSSL's settings.

    Otherwise whoever owns that folder on another machine could configure the server there.
    """
    old = os.fsencode(prefix)
    new = b"/nonexistent"[: len(old)]
    return re.sub(
        re.escape(old) + rb"[^\0]*",
        lambda string: string[0].replace(old, new).ljust(len(string[0]), b"\0"),
        content,
    )


def relocate(files: list[pathlib.Path], rpath: str) -> None:
    # Unlike a RUNPATH, an RPATH comes before LD_LIBRARY_PATH, which may hold another libstdc++.
    subprocess.run(["patchelf", "--force-rpath", "--set-rpath", rpath, *files], check=True)
    for old, new in PRIVATE_NAMES.items():
        subprocess.run(["patchelf", "--replace-needed", old, new, *files], check=True)


def stage(
    binary: pathlib.Path, plugin: pathlib.Path, catalog: dict[str, Any], root: pathlib.Path
) -> None:
    for_buckets = pathlib.Path(catalog["prefix"], "lib", BUCKET_LIBRARY)
    needed = (
        loaded_libraries(for_buckets) | {BUCKET_LIBRARY: for_buckets} | loaded_libraries(binary)
    )
    libraries = {PRIVATE_NAMES.get(name, name): path for name, path in needed.items()}
    write_licences(licensed_packages(libraries, catalog), root / "licenses")

    (root / "lib").mkdir()
    for name, path in (libraries | {PLUGIN: plugin}).items():
        (root / "lib" / name).write_bytes(without_prefix(path.read_bytes(), catalog["prefix"]))
    copies = sorted((root / "lib").iterdir())
    subprocess.run(["x86_64-conda-linux-gnu-strip", "--strip-unneeded", *copies], check=True)
    relocate(copies, "$ORIGIN")
    for name in PRIVATE_NAMES.values():
        subprocess.run(["patchelf", "--set-soname", name, root / "lib" / name], check=True)

    # The server keeps its symbols, for profiles and stack traces.
    (root / "bin").mkdir()
    relocate([shutil.copyfile(binary, root / "bin/tensord")], "$ORIGIN/../lib")


def normalized(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.mode = 0o755 if entry.isdir() or entry.name.startswith("tensord/bin/") else 0o644
    entry.mtime = TIMESTAMP
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = ""
    return entry


def write_archive(root: pathlib.Path, output: pathlib.Path) -> None:
    with (
        output.open("wb") as file,
        gzip.GzipFile("", "wb", COMPRESSION_LEVEL, file, mtime=0) as compressed,
        tarfile.open(fileobj=compressed, mode="w") as archive,
    ):
        archive.add(root, "tensord", filter=normalized)  # Adds each folder in sorted order.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("output", "binary", "plugin", "catalog", "sobol_licence"):
        parser.add_argument(name, type=pathlib.Path)
    args = parser.parse_args()
    catalog = json.loads(args.catalog.read_bytes())
    catalog["packages"].append(sobol_directions(args.sobol_licence))
    with tempfile.TemporaryDirectory() as folder:
        stage(args.binary, args.plugin, catalog, pathlib.Path(folder))
        write_archive(pathlib.Path(folder), args.output)


if __name__ == "__main__":
    main()

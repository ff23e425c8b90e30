"""Lists the conda packages of an environment, with their shared libraries and licence texts."""

import argparse
import json
import pathlib
import subprocess
import tempfile
from typing import Any

Record = dict[str, Any]  # A file of conda-meta/.
HEADER_ONLY = {"cpp-httplib", "eigen"}


def records(prefix: pathlib.Path) -> dict[str, Record]:
    found = (json.loads(path.read_bytes()) for path in sorted(prefix.glob("conda-meta/*.json")))
    return {record["name"]: record for record in found}


def info_folder(record: Record) -> pathlib.Path:
    """A package's metadata is not installed. It stays in a cache, which may have been emptied."""
    if not pathlib.Path(record["extracted_package_dir"], "info").is_dir():
        with tempfile.TemporaryDirectory() as folder:
            prefix = pathlib.Path(folder, "env")
            create = ["micromamba", "create", "-q", "-y", "--no-deps", "-p", str(prefix)]
            pin = "{name}={version}={build}".format(**record)
            subprocess.run([*create, "--override-channels", "-c", "conda-forge", pin], check=True)
            record = records(prefix)[record["name"]]
    return pathlib.Path(record["extracted_package_dir"], "info")


def licence_texts(prefix: pathlib.Path, record: Record) -> dict[str, str]:
    installed = [prefix / file for file in record["files"] if file.startswith("share/licenses/")]
    folder = info_folder(record) / "licenses"
    paths = {path.name: path for path in installed}
    paths |= {str(path.relative_to(folder)): path for path in folder.rglob("*") if path.is_file()}
    return {name: path.read_text("utf-8") for name, path in paths.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("libs", type=pathlib.Path, help="the environment to list")
    parser.add_argument("tools", type=pathlib.Path, help="an environment with binutils")
    parser.add_argument("output", type=pathlib.Path)
    args = parser.parse_args()

    # GCC's runtime libraries come with their exception to the GPL, but without the GPL itself.
    gpl = licence_texts(args.tools, records(args.tools)["binutils_impl_linux-64"])["COPYING3"]
    # libgpg-error is under the LGPL, but its package has only the text of the GPL.
    installed = records(args.libs)
    lgpl = licence_texts(args.libs, installed["libgcrypt-lib"])["COPYING.LIB"]
    packages = []
    for record in installed.values():
        libraries = [file for file in record["files"] if file.startswith("lib/") and ".so" in file]
        is_compiled_in = record["name"] in HEADER_ONLY
        if not libraries and not is_compiled_in:
            continue
        texts = licence_texts(args.libs, record)
        if texts and record["license"].startswith("GPL-3.0"):
            texts["COPYING3"] = gpl
        if texts and record["license"].startswith("LGPL-2.1"):
            texts["COPYING.LIB"] = lgpl
        if record["name"] == "libsqlite":  # In the public domain, as its header's first lines say.
            header = (args.libs / "include" / "sqlite3.h").read_text("utf-8")
            texts["NOTICE"] = header.partition("*" * 40)[0]
        package = {key: record[key] for key in ("name", "version", "build", "license")}
        contents = {"libraries": libraries, "texts": texts, "is_compiled_in": is_compiled_in}
        packages.append(package | contents)
    args.output.write_text(json.dumps({"prefix": str(args.libs), "packages": packages}))


if __name__ == "__main__":
    main()

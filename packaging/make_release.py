"""Copies the packages into one folder, with their checksums."""

import argparse
import hashlib
import pathlib


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("folder", "tarball", "wheel"):
        parser.add_argument(name, type=pathlib.Path)
    args = parser.parse_args()
    version = args.wheel.name.split("-")[1]  # make_wheel.py has checked it against the server.
    files = {f"tensord-{version}-linux-x86_64.tar.gz": args.tarball, args.wheel.name: args.wheel}
    args.folder.mkdir(exist_ok=True)
    with (args.folder / "SHA256SUMS").open("w") as sums:
        for name, source in files.items():
            content = source.read_bytes()
            (args.folder / name).write_bytes(content)
            sums.write(f"{hashlib.sha256(content).hexdigest()}  {name}\n")


if __name__ == "__main__":
    main()

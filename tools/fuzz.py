#!/usr/bin/env python3
"""Runs the targets of tests/fuzz under libFuzzer and AddressSanitizer.

Only the parsers are compiled again, by clang and with instrumentation. They are linked ahead of the
libraries of the ordinary build, so this takes minutes where an instrumented build takes an hour.
"""

import argparse
import json
import os
import pathlib
import subprocess
import sys
from collections.abc import Sequence

import compile_commands
import repo

# Without this file instrumented, freed blocks would be recycled out of the sanitizer's sight.
ALLOCATOR = "platform/memory"
PARSERS = {
    "checkpoint": [
        "lib/io/bundle_files",
        "lib/io/bundle_objects",
        "lib/io/bundle_reader",
        "lib/io/tensor_slice",
    ],
    "csv": ["lib/kernels/input/csv"],
    "example": [
        "lib/kernels/input/batch_parser",
        "lib/kernels/input/example_parser",
        "lib/kernels/input/feature_list_parser",
    ],
    "graph": [
        "lib/executor/plan_layout",
        "lib/framework/node_def",
        "lib/graph/ir/frames",
        "lib/graph/functions/function_body",
        "lib/graph/ir/graph",
    ],
    "http2": [
        "runtime/net/connection",
        "runtime/net/send_queue",
        "runtime/rpc/http2/client",
        "runtime/rpc/http2/connection",
        "runtime/rpc/http2/message_framing",
        "runtime/rpc/http2/server_call",
    ],
    "link": [
        "runtime/link/inbox",
        "runtime/link/link",
        "runtime/link/link_client",
        "runtime/link/link_server",
        "runtime/link/link_transfers",
        "runtime/link/packet",
        "runtime/link/tensor_packing",
    ],
    "name": ["lib/framework/rendezvous", "lib/graph/ir/device_name", "lib/io/tensor_slice"],
    "record": ["lib/io/compression", "lib/io/input_stream", "lib/io/record_reader"],
    "tensor": ["lib/framework/tensor_coding"],
    "tls": ["runtime/net/tls_key", "runtime/net/tls_records"],
}
INSTRUMENTATION = [
    "-fsanitize=address,fuzzer-no-link",
    "-O1",
    "-gline-tables-only",
    "-w",
    "-D__SANITIZE_ADDRESS__",
    # These keep Abseil's hash tables and the names of templates as they are in the other objects.
    "-DNDEBUG_SANITIZER",
    "-fclang-abi-compat=17",
]
# Code that is not instrumented grows containers without telling the sanitizer.
ASAN_OPTIONS = "detect_container_overflow=0:allocator_may_return_null=1:quarantine_size_mb=32"


def instrument(command: Sequence[str], output: pathlib.Path) -> None:
    if not compile_commands.is_current(output):
        clang = [repo.linter("clang++-22"), *command[1:], *INSTRUMENTATION]
        subprocess.run([*clang, "-MD", "-o", output], cwd=repo.ROOT, check=True)


def link(name: str, toolchain: Sequence[str], objects: Sequence[pathlib.Path], out: str) -> None:
    """Follows Bazel's command for the test, with libFuzzer's main in the place of googletest's."""
    recipe = (repo.ROOT / f"bazel-bin/tests/fuzz/{name}_fuzzer-2.params").read_text().splitlines()
    dropped = ("replay", "gtest_main", "-pass-exit-codes", "-Wl,-S")
    inputs = [word for word in recipe[2:] if not any(part in word for part in dropped)]
    clang = [repo.linter("clang++-22"), *toolchain, "-fsanitize=address,fuzzer"]
    execution_root = (repo.ROOT / "bazel-out").resolve().parent
    subprocess.run([*clang, "-o", out, *objects, *inputs], cwd=execution_root, check=True)


def build(names: Sequence[str], folder: pathlib.Path) -> None:
    targets = [f"//tests/fuzz:{name}_fuzzer" for name in names]
    # The link needs the object files, which a cache would otherwise keep to itself.
    bazel = ["tools/bazel", "build", "--remote_download_all"]
    subprocess.run([*bazel, *targets], cwd=repo.ROOT, check=True)
    sources = {name: [stem + ".cc" for stem in (ALLOCATOR, *PARSERS[name])] for name in names}
    compile_commands.write([source for each in sources.values() for source in each], folder)
    entries = json.loads((folder / "compile_commands.json").read_text())
    commands = {entry["file"]: entry["arguments"] for entry in entries}
    for name, files in sources.items():
        objects = [folder / f"{source.replace('/', '_')}.o" for source in files]
        for source, output in zip(files, objects, strict=True):
            instrument(commands[source], output)
        toolchain = [w for w in commands[files[0]] if w.startswith(("--target", "--gcc", "--sys"))]
        link(name, toolchain, objects, f"{folder}/{name}_fuzzer")


def fuzz(name: str, seconds: int, folder: pathlib.Path) -> bool:
    """The corpus is kept for the next run. So is any input that fails, as NAME-crash-HASH."""
    corpus = folder / f"{name}_corpus"
    corpus.mkdir(exist_ok=True)
    env = {"ASAN_OPTIONS": ASAN_OPTIONS, **os.environ, "FUZZ_CORPUS": str(corpus)}
    test = [f"{repo.ROOT}/bazel-bin/tests/fuzz/{name}_fuzzer", "--gtest_filter=*.AcceptsItsSeeds"]
    subprocess.run(test, env=env, stdout=subprocess.DEVNULL, check=True)
    options = [f"-max_total_time={seconds}", "-timeout=10", f"-artifact_prefix={folder}/{name}-"]
    run = subprocess.run(
        [folder / f"{name}_fuzzer", *options, corpus],
        env=env,
        stderr=subprocess.PIPE,
        errors="replace",
    )
    log = run.stderr.splitlines()
    shown = log[-80:] if run.returncode else [line for line in log if "\tDONE" in line]
    print(f"{name}:", "\n".join(shown), flush=True)
    return run.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(PARSERS)}; by default all")
    parser.add_argument("--seconds", type=int, default=60, help="for each target")
    parser.add_argument("--folder", type=pathlib.Path, default=repo.ROOT / ".fuzz")
    arguments = parser.parse_args()
    names = arguments.names or list(PARSERS)
    if unknown := set(names) - set(PARSERS):
        parser.error(f"there is no target {min(unknown)}")
    folder = arguments.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    build(names, folder)
    failed = [name for name in names if not fuzz(name, arguments.seconds, folder)]
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())

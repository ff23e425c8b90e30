"""The tests of the kernels, under AddressSanitizer.

Only the chosen sources are compiled again. Their objects replace the ordinary ones in copies of the
server and of the C++ tests, so the rest of the ordinary build is reused and none of it is changed.
"""

import dataclasses
import hashlib
import os
import pathlib
import tempfile
from collections.abc import Sequence
from concurrent import futures

import compile_commands
import includes
import repo
from time_limit import OutOfTime, TimeLimit

KERNELS = "lib/kernels/"
SAMPLE = ("lib/kernels/array/gather.cc",)
SERVER = "//runtime/rpc:tensord"
# Unless these are instrumented, they recycle and pad blocks out of the sanitizer's sight.
ALLOCATORS = ("platform/limited_new.cc", "platform/memory.cc")
INSTRUMENTATION = (
    "-fsanitize=address",
    "-fsanitize-recover=address",
    "-O1",
    "-g1",
    "-fno-omit-frame-pointer",
)
OPTIONS = ":".join(
    [
        "allocator_may_return_null=1",  # Tests ask for impossible amounts of memory.
        "detect_leaks=0",  # Servers are killed with all that they hold.
        "halt_on_error=0",  # A server goes on after a report, so that its client does not hang.
    ]
)

# Most kernels are tested only through the server: lib/kernels/X by test_ops_X.py, and by these.
NARROW_TYPES = "test_narrow_types.py::test_an_op_gives_what_the_wide_type_gives"
MORE_TESTS = {
    "array": ["test_ops_internal.py"],
    "collective": ["test_ops_internal.py"],
    "embedding": ["test_lookup_rewrites.py"],
    "image": [NARROW_TYPES],
    "linalg": [NARROW_TYPES],
    "math": ["test_ops_special.py", NARROW_TYPES],
    "nn": ["test_ops_rewritten.py", NARROW_TYPES],
    "sparse": [NARROW_TYPES],
    "state": ["test_ops_synchronization.py"],
}


def _object_of(compilation: compile_commands.Compilation) -> pathlib.Path:
    digest = hashlib.sha256(repr((compilation.command, INSTRUMENTATION)).encode()).hexdigest()
    return repo.output_base() / "asan" / f"{pathlib.Path(compilation.output).stem}-{digest[:12]}.o"


def _instrument(compilation: compile_commands.Compilation, limit: TimeLimit) -> bool:
    output = _object_of(compilation)
    if compile_commands.is_current(output):
        return True
    output.parent.mkdir(exist_ok=True)
    output.unlink(missing_ok=True)
    partial = output.with_suffix(".partial")  # A compiler that is stopped may leave half a file.
    if not limit.run([*compilation.command, *INSTRUMENTATION, "-MD", "-o", partial]):
        return False
    partial.rename(output)
    return True


def _has_reports(folder: pathlib.Path) -> bool:
    """Prints them. A report fails the check, whatever the test made of it."""
    logs = [path.read_text(errors="replace") for path in folder.glob("report.*")]
    reports = [log for log in logs if "ERROR: AddressSanitizer" in log]
    for report in reports:
        print(report, flush=True)
    return bool(reports)


@dataclasses.dataclass(frozen=True)
class Check:
    test: str  # The source of a C++ test, or what pytest is to run against the server.
    subject: str
    compilations: Sequence[compile_commands.Compilation]

    @property
    def name(self) -> str:
        return f"AddressSanitizer {self.test} on {self.subject}"

    def build(self, limit: TimeLimit) -> bool:
        with futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            return all(list(pool.map(lambda each: _instrument(each, limit), self.compilations)))

    def run(self, limit: TimeLimit) -> bool:
        is_cpp = self.test.endswith(".cc")
        with tempfile.TemporaryDirectory(prefix="tensord-asan-") as scratch:
            folder = pathlib.Path(scratch)
            program = folder / "program"
            label = repo.label_of(self.test) if is_cpp else SERVER
            if not (self.build(limit) and self._link(label, program, limit)):
                return False
            env = {
                "ASAN_OPTIONS": f"{OPTIONS}:log_path={folder}/report",
                "LAYOUT": "all",
                "TENSORD": str(program),
                "TEST_TMPDIR": scratch,
            }
            python = f"{repo.conda_prefix('test')}/bin/python"
            pytest = [python, "-m", "pytest", "--quiet", "--exitfirst", self.test]
            try:
                passed = limit.run([program, "--gtest_brief"] if is_cpp else pytest, env=env)
            except OutOfTime:
                if _has_reports(folder):  # A client waits long for a server that has died.
                    return False
                raise
            return not _has_reports(folder) and passed

    def _link(self, label: str, program: pathlib.Path, limit: TimeLimit) -> bool:
        """Follows Bazel's command for `label`."""
        # With a cache, Bazel would otherwise not fetch the objects.
        if not limit.run(["tools/bazel", "build", "--remote_download_outputs=all", label]):
            return False
        binary = repo.ROOT / "bazel-bin" / label.removeprefix("//").replace(":", "/")
        recipe = pathlib.Path(f"{binary}-2.params").read_text().splitlines()[2:]
        replaced = {each.output: str(_object_of(each)) for each in self.compilations}
        if replaced.keys().isdisjoint(recipe):
            print(f"{label} links none of the instrumented objects", flush=True)
            return False
        # The sanitizer's pthread_create needs libpthread, which would look unused.
        inputs = [replaced.get(word, word) for word in recipe if word != "-Wl,--as-needed"]
        compiler = self.compilations[0].command[0]
        execution_root = (repo.ROOT / "bazel-out").resolve().parent
        return limit.run([compiler, "-fsanitize=address", "-o", program, *inputs], execution_root)


def _tests_of(package: str, files: Sequence[str]) -> dict[str, int]:
    """The tests of one package of kernels that reach `files`, with their distances."""
    name = os.path.basename(package)
    own = repo.files(f"tests/interop/test_ops_{name}.py")
    more = [f"tests/interop/{test}" for test in MORE_TESTS.get(name, [])]
    beside = includes.nearest_tests(repo.files(f"{package}/*_test.cc"), files)
    if not (own or more or beside):
        raise LookupError(f"{__file__} knows no test of {package}")
    return dict.fromkeys(own, 0) | beside | dict.fromkeys(more, 1)


def checks_for(files: Sequence[str], one_package_at_a_time: bool) -> list[Check]:
    """The tests of the kernels among `files`, the nearest first.

    With one package at a time, the first check need not wait for all the others' sources. But the
    code that it calls in other packages is then not instrumented.
    """
    kernels = [path for path in files if path.startswith(KERNELS) and path.count("/") > 2]
    subjects = [path.replace("_test.cc", ".cc") for path in kernels if path.endswith((".cc", ".h"))]
    sources = sorted(
        path
        for path in includes.sources_that_compile(subjects) & set(repo.files(f"{KERNELS}*/*.cc"))
        if not path.endswith("_test.cc")
    )
    if not sources:
        return []
    compilations = compile_commands.read([*sources, *ALLOCATORS])
    ranked = []
    for package in sorted(set(map(os.path.dirname, sources))):
        own = [source for source in sources if os.path.dirname(source) == package]
        only_includes_a_change = package not in map(os.path.dirname, subjects)
        chosen = own if one_package_at_a_time else sources
        instrumented = [compilations[source] for source in (*chosen, *ALLOCATORS)]
        for test, distance in _tests_of(package, own).items():
            check = Check(test, package, instrumented)
            ranked.append(((only_includes_a_change, distance, len(own)), check))
    checks = [check for _, check in sorted(ranked, key=lambda pair: pair[0])]
    if one_package_at_a_time:
        return checks
    tests = dict.fromkeys(check.test for check in checks)
    return [Check(test, "all the chosen kernels", checks[0].compilations) for test in tests]

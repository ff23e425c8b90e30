"""Usage: python -m tensord.run [--FLAG=VALUE...] (PROGRAM | -m MODULE | -c CODE) [ARGUMENT...]

Runs a program as `python` would, but each TensorFlow server that it starts is a tensord task.
The flags are for those tasks, as in --http_port=8080. `tensord --help` lists them.
"""

from __future__ import annotations

import builtins
import io
import itertools
import os
import pkgutil
import runpy
import sys
from collections.abc import Callable
from functools import partial
from importlib.machinery import BuiltinImporter, SourceFileLoader
from types import ModuleType, TracebackType
from typing import Any, NoReturn

from tensord import install

_MISUSE = 2  # The interpreter's own exit status for it.
# What the interpreter calls for -m, so that its messages and tracebacks are the same.
_run_module = vars(runpy)["_run_module_as_main"]


def _refuse(reason: str) -> NoReturn:
    print(f"tensord.run: {reason}", file=sys.stderr)
    sys.exit(_MISUSE)


def _set_first_path(entry: str, even_if_isolated: bool = False) -> None:
    """Replaces the entry that `python -m` has put there, unless -I or -P kept it from that."""
    if not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
        sys.path[0] = entry
    elif even_if_isolated:
        sys.path.insert(0, entry)


def _run_source(source: str | bytes, name: str, namespace: dict[str, Any]) -> None:
    code = pkgutil.read_code(io.BytesIO(source)) if isinstance(source, bytes) else None
    exec(code or compile(source, name, "exec", dont_inherit=True), namespace)


def _prepare_file(path: str, namespace: dict[str, Any]) -> Callable[[], None]:
    name = os.path.join(os.getcwd(), path) if sys.version_info >= (3, 9) else path
    if pkgutil.get_importer(name):  # A folder or a zip file.
        _set_first_path(name, even_if_isolated=True)
        return partial(_run_module, "__main__", False)
    try:
        with open(path, "rb") as file:
            source = file.read()
    except OSError as error:
        _refuse(f"can't open file {name!r}: [Errno {error.errno}] {error.strerror}")
    _set_first_path(os.path.dirname(os.path.realpath(path)))
    namespace.update(__file__=name, __cached__=None, __loader__=SourceFileLoader("__main__", name))
    return partial(_run_source, source, name, namespace)


def _prepare(arguments: list[str], namespace: dict[str, Any]) -> Callable[[], None]:
    """Sets `sys.argv` and `sys.path` as `python ARGUMENTS` would, and returns what it would run."""
    if not arguments or arguments in (["-m"], ["-c"]):
        _refuse(f"which program?\n\n{__doc__}")
    first, *rest = arguments
    if not first.startswith("-"):
        sys.argv[:] = arguments
        return _prepare_file(first, namespace)
    option = first[:2]
    if option not in ("-m", "-c"):
        _refuse(f"unknown option {first}. Python's own go first: python {first} -m tensord.run")
    value = first[2:] or rest.pop(0)
    sys.argv[:] = [option, *rest]
    if option == "-m":
        return partial(_run_module, value)
    _set_first_path("")
    return partial(_run_source, value, "<string>", namespace)


def _hide_from_the_report(error: BaseException) -> None:
    """Has the interpreter show only the program's frames, through the program's own hook."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals is globals():
        frames = frames.tb_next
    hook = sys.excepthook

    def report(kind: type[BaseException], value: BaseException, _: TracebackType | None) -> None:
        sys.excepthook = hook
        hook(kind, value.with_traceback(frames), frames)

    sys.excepthook = report


def main() -> None:
    arguments = sys.argv[1:]
    flags = list(
        itertools.takewhile(lambda each: each.startswith("--") and each != "--", arguments)
    )
    arguments = arguments[len(flags) :]
    if "--help" in flags or arguments[:1] == ["-h"]:
        print(__doc__)
        return
    if arguments[:1] == ["--"]:
        del arguments[0]

    program = ModuleType("__main__")
    vars(program).update(__builtins__=builtins, __annotations__={}, __loader__=BuiltinImporter)
    run = _prepare(arguments, vars(program))
    install(flags)
    sys.modules["__main__"] = program
    try:
        run()
    except SystemExit:
        raise
    except BaseException as error:
        _hide_from_the_report(error)
        raise


if __name__ == "__main__":
    main()

"""Makes tensord tasks of the servers that a program and its child processes start."""

from __future__ import annotations

import atexit
import contextlib
import json
import os
import socket
from collections.abc import Iterable
from typing import Any

from tensord._buckets import register_s3, share_flags
from tensord._import_hook import after_import
from tensord._process import say
from tensord._stock_api import ServerApi
from tensord._task import check_flags

# TensorFlow 1.15 to 2.1 have the second name as well.
_SERVER_MODULES = (
    "tensorflow.python.training.server_lib",
    "tensorflow_core.python.training.server_lib",
)
# On PYTHONPATH, it has each Python that the program starts call `inherit`.
_SITE_FOLDER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "_site")
_SETTINGS_VARIABLE = "TENSORD_INSTALLED"

_flags: list[str] = []
_program_address = ""  # Where the first process hears of servers. Empty until it is installed.


def install(flags: Iterable[str] = ()) -> None:
    """From now on each `tf.distribute.Server` is a tensord task, whoever makes it.

    That holds in child processes too. A task other than a ps stays on stock if it has a GPU. This
    may come before or after TensorFlow is imported, does not import it, and may be repeated.
    TensorFlow also gets s3://, unless it has that.

    Args:
      flags: For each task, more flags of the `tensord` command, such as ["--http_port=8080"].
    """
    _flags.extend(check_flags(flags))
    share_flags(_flags)
    if not _program_address:
        _replace_servers(_warn_at_exit_unless_told())
    os.environ[_SETTINGS_VARIABLE] = json.dumps([_program_address, _flags])
    path = os.environ.get("PYTHONPATH")
    if not path:
        os.environ["PYTHONPATH"] = _SITE_FOLDER
    elif _SITE_FOLDER not in path.split(os.pathsep):
        os.environ["PYTHONPATH"] = _SITE_FOLDER + os.pathsep + path


def inherit() -> None:
    """Installs in a child process what its parent has."""
    if _SETTINGS_VARIABLE in os.environ and not _program_address:
        address, _flags[:] = json.loads(os.environ[_SETTINGS_VARIABLE])
        _replace_servers(address)


def _replace_servers(address: str) -> None:
    global _program_address
    _program_address = address
    after_import(_SERVER_MODULES, _replace_api)
    after_import(["tensorflow"], register_s3)


def _replace_api(server_lib: Any) -> None:
    if not isinstance(server_lib.c_api, ServerApi):
        server_lib.c_api = ServerApi(server_lib.c_api, _flags, _tell_of_a_server)


def _tell_of_a_server() -> None:
    # The first process may have ended, or have been told often enough.
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender, contextlib.suppress(OSError):
        sender.setblocking(False)
        sender.sendto(b"server", _program_address)


def _warn_at_exit_unless_told() -> str:
    """Returns the address at which to tell it."""
    address = "\0tensord-" + os.urandom(16).hex()  # Abstract, so it leaves no file behind.
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    listener.setblocking(False)
    listener.bind(address)
    first_process = os.getpid()

    @atexit.register
    def warn() -> None:
        with contextlib.suppress(OSError), listener:  # The program may have closed it.
            try:
                if os.getpid() == first_process:
                    listener.recv(1)
            except BlockingIOError:
                say(
                    "warning: the program started no server, so none was replaced. That is "
                    "normal for a coordinator or an evaluator. Otherwise check TF_CONFIG."
                )

    return address

"""Gives TensorFlow the s3:// of tensord's tasks, as a file-system plug-in."""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Sequence
from typing import Any

from tensord._process import say

_PLUGIN = os.path.join(os.path.dirname(os.path.abspath(__file__)), "lib", "libtensord_s3.so")
_METADATA_FLAG = "--s3_metadata_service="
# From this version on, tensorflow-io is reported not to load.
_FIRST_WITHOUT_TENSORFLOW_IO = (2, 18)


def share_flags(flags: Sequence[str]) -> None:
    """The plug-in has no command line."""
    for flag in flags:
        if flag.startswith(_METADATA_FLAG):
            os.environ["TENSORD_S3_METADATA_SERVICE"] = flag[len(_METADATA_FLAG) :]


def register_s3(tf: Any) -> None:
    """Unless TensorFlow has the scheme, or is about to get it from tensorflow-io."""
    # A TensorFlow that cannot list its schemes is older than 2.6, and has s3:// built in.
    gfile = getattr(getattr(tf, "io", None), "gfile", None)
    if gfile is None or not hasattr(gfile, "get_registered_schemes"):
        return
    if "s3" in gfile.get_registered_schemes():
        return
    version = tuple(int(part) for part in tf.__version__.split(".")[:2])
    if version < _FIRST_WITHOUT_TENSORFLOW_IO and importlib.util.find_spec("tensorflow_io"):
        return
    try:
        tf.experimental.register_filesystem_plugin(_PLUGIN)
    except (OSError, tf.errors.OpError) as error:
        say(f"warning: TensorFlow will have no s3://. {error}")
        return
    _allow_a_later_s3(tf, sys.modules["tensorflow.python.framework.load_library"].py_tf)


def _allow_a_later_s3(tf: Any, c_api: Any) -> None:
    """A program that brings a plug-in of its own would otherwise fail to load it."""
    register = c_api.TF_RegisterFilesystemPlugin

    def register_the_rest(path: str) -> None:
        try:
            register(path)
        except tf.errors.AlreadyExistsError as error:
            if " s3 " not in error.message:
                raise
            say(f"warning: s3:// stays tensord's, although {path} offers it too.")

    c_api.TF_RegisterFilesystemPlugin = register_the_rest

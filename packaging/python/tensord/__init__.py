"""Runs tensord tasks from Python.

`tensord.Server` takes the place of one `tf.distribute.Server`. `tensord.install()`, or
`python -m tensord.run PROGRAM`, replaces every server that a program starts.
"""

from tensord._install import install
from tensord._server import Server

__all__ = ["Server", "install"]

"""Runs a tensord task from Python. `tensord.Server` takes the place of `tf.distribute.Server`."""

from tensord._server import Server

__all__ = ["Server"]

"""Python runs this at its start, in each child process of a program that has installed tensord.

That may be any interpreter on the machine, so this file keeps to what Python 2 can parse.
"""

import os
import sys


def _run_the_real_sitecustomize():  # type: () -> None
    """The import that is under way then gives that module, if there is one."""
    this = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if getattr(error, "name", "sitecustomize") != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this)


def _inherit(package):  # type: (str) -> None
    """Loads the parent's package, which this interpreter need not have on its path."""
    import importlib.util

    spec = importlib.util.spec_from_file_location("tensord", os.path.join(package, "__init__.py"))
    assert spec and spec.loader
    sys.modules["tensord"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["tensord"])
    sys.modules["tensord._install"].inherit()


_this = sys.modules[__name__]  # Python 2 empties a module that nothing refers to.
_folder = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _folder]
if sys.version_info >= (3, 7) and "tensord" not in sys.modules:  # noqa: UP036
    _inherit(os.path.dirname(_folder))
_run_the_real_sitecustomize()

"""Acts on a module when the program imports it, and no sooner."""

from __future__ import annotations

import sys
from collections.abc import Callable, Collection
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def after_import(names: Collection[str], action: Callable[[ModuleType], None]) -> None:
    """Calls `action` with each of these modules: now, or once its code has run."""
    sys.meta_path.insert(0, _Finder(names, action))
    for name in names:
        if name in sys.modules:
            action(sys.modules[name])


class _Finder:
    def __init__(self, names: Collection[str], action: Callable[[ModuleType], None]) -> None:
        self._names = names
        self._action = action

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name not in self._names:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec and spec.loader:  # A folder with no __init__.py has none, and no code.
                loader: Any = _Loader(spec.loader, self._action)
                spec.loader = loader
            if spec:
                return spec
        return None


class _Loader:
    def __init__(self, loader: Any, action: Callable[[ModuleType], None]) -> None:
        self._loader = loader
        self._action = action

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        # Libraries find a package's data files by the type of its loader.
        module.__loader__ = self._loader
        if module.__spec__:
            module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._action(module)

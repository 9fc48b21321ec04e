"""Keeps the old import paths of modules that have moved."""

import importlib.abc
import importlib.util
import sys
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any


def lazy(package: str, modules: Mapping[str, str]) -> Callable[[str], Any]:
    """Returns a module's `__getattr__`, given the module in `package` that defines each name."""

    def find(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{package}.{modules[name]}"), name)

    return find


def moved(package: str, modules: Mapping[str, str], **renamed: str) -> None:
    """Lets each old module of a package be imported, with the names of its new ones.

    Args:
        package: That all the modules are in.
        modules: By each old one, the new ones, with spaces between them.
        **renamed: By each old name, the new one.
    """
    sys.meta_path.append(_Moved(package, modules, renamed))


class _Moved(importlib.abc.Loader):
    def __init__(
        self, package: str, modules: Mapping[str, str], renamed: Mapping[str, str]
    ) -> None:
        self._package, self._renamed = package, renamed
        self._modules = {f"{package}.{old}": new.split() for old, new in modules.items()}

    def find_spec(self, name: str, *_: object) -> Any:
        return importlib.util.spec_from_loader(name, self) if name in self._modules else None

    def exec_module(self, module: ModuleType) -> None:
        for new in self._modules[module.__name__]:
            names = vars(importlib.import_module(f"{self._package}.{new}"))
            vars(module).update({name: names[name] for name in names if name[0] != "_"})
            renamed = {old: names[now] for old, now in self._renamed.items() if now in names}
            vars(module).update(renamed)

"""Records by name, to which another package can add its own."""

import importlib.metadata
import pkgutil
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from run_harness.errors import choose, require

# A class or a function, or "module:name" so that its module is imported only when it is needed.
Reference = Callable[..., Any] | str


class _Named(Protocol):
    @property
    def name(self) -> str: ...


Record = TypeVar("Record", bound=_Named)


def resolved(reference: Reference) -> Callable[..., Any]:
    return pkgutil.resolve_name(reference) if isinstance(reference, str) else reference


class Registry(dict[str, Record]):
    """The choices of a `flag`. A name that it lacks is sought in the entry points of `group`."""

    def __init__(self, flag: str, group: str, *records: Record) -> None:
        super().__init__({record.name: record for record in records})
        self._flag, self._group = flag, group

    def register(self, record: Record) -> None:
        """Adds a record. For the commands to find it too, declare it as an entry point."""
        require(self.get(record.name, record) == record, f"{self._flag}={record.name} is taken.")
        self[record.name] = record

    def choose(self, name: str) -> Record:
        if name not in self:
            for entry in importlib.metadata.entry_points(group=self._group, name=name):
                self.register(entry.load())
        return choose(self._flag, name, self)

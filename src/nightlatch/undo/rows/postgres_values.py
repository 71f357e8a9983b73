"""Turns PostgreSQL's values into Python's."""

from psycopg import DataError, adapters
from psycopg.abc import AdaptContext, Buffer
from psycopg.adapt import Loader
from psycopg.pq import Format

from .changes import Reader

TIMES = ("date", "time", "timetz", "timestamp", "timestamptz", "interval")
_UNKNOWN_TYPE = 0


class ValueOrText(Loader):
    """Gives the text of a value that Python does not have, such as the date 'infinity'."""

    def __init__(self, oid: int, context: AdaptContext | None = None) -> None:
        super().__init__(oid, context)
        usual = (adapters.get_loader(it, Format.TEXT) for it in (oid, _UNKNOWN_TYPE))
        self._usual = next(filter(None, usual))(oid, context)

    def load(self, data: Buffer) -> object:
        try:
            return self._usual.load(data)
        except (DataError, ValueError):
            return str(data, "utf-8")


def reader(type_oid: int) -> Reader:
    """For a value that was cast to text."""
    if type_oid == adapters.types["bool"].oid:  # the cast spells it out, which the driver does not expect
        return "true".__eq__
    loader = ValueOrText(type_oid)
    return lambda text: loader.load(text.encode())

"""Keeps a reader's memory in proportion to what a file takes on disk. docs/sharing.md states these limits."""

from onlinetrace.units import format_size

LARGEST_JSON = 100_000_000
_ALWAYS_ALLOWED = 20_000_000  # bytes of JSON, however well they are compressed
_MOST_GROWTH = 100  # by unpacking; a run's JSON grows 3 to 10 times
_BYTES_PER_VALUE = 10  # in real reports. Python takes up to 100 for each, however short its text.
_ROWS_ALWAYS_ALLOWED, _ROWS_PER_BYTE = 1_000_000, 100  # a real trace has one row in about 5 bytes
_BYTES_PER_ROW = 200  # unpacked


def json_room(stored: int) -> int:
    """The bytes of JSON that may come from a file or archive of this size."""
    return min(max(_ALWAYS_ALLOWED, _MOST_GROWTH * stored), LARGEST_JSON)


def json_excess(content: bytes, stored: int) -> str | None:
    """Why it must not be parsed."""
    room = json_room(stored)
    if len(content) > room:
        return f"is over {format_size(room)}"
    most = room // _BYTES_PER_VALUE
    if len(content) > most and sum(map(content.count, b",[{")) > most:
        return f"has more than {most:,} values"
    return None


def parquet_excess(rows: int, unpacked: int, stored: int) -> str | None:
    most = max(_ROWS_ALWAYS_ALLOWED, _ROWS_PER_BYTE * stored)
    if rows > most or unpacked > most * _BYTES_PER_ROW:
        return f"its {format_size(stored)} unpack to {rows:,} rows and {format_size(unpacked)}"
    return None

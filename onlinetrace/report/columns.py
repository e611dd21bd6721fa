"""Numbers for the page, as compressed typed arrays: `unpackColumns` in web/report.js reads them."""

from onlinetrace.arrays import Columns
from onlinetrace.report.document import packed
from onlinetrace.store.layout import Json


def pack_columns(columns: Columns) -> Json:
    return {
        "columns": {name: [column.dtype.name, column.nbytes] for name, column in columns.items()},
        "bytes": packed(b"".join(column.tobytes() for column in columns.values())),
    }

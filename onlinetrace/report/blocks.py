"""The large parts of a page's data, which never change: `loadBlock` in web/report.js reads them."""

import base64
import zlib
from collections.abc import Mapping

from onlinetrace.report.document import encoded


class PageBlock:
    """Some fields, and columns of float32 or uint16. It is named by its content, so a page loads it once."""

    def __init__(self, kind: str, fields: Mapping[str, object], columns: Mapping[str, memoryview]) -> None:
        shapes = {name: [column.format, column.nbytes] for name, column in columns.items()}
        # The fastest level, because the job pays for it.
        packed = base64.b64encode(zlib.compress(b"".join(columns.values()), 1)).decode()
        self.text = encoded({**fields, "columns": shapes, "bytes": packed})
        self.name = f"{kind}-{zlib.crc32(self.text):08x}"

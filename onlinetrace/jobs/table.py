"""The jobs as a Parquet file."""

import pyarrow as pa
import pyarrow.parquet as pq

from onlinetrace.model.job_rows import JobRow
from onlinetrace.store import format1

_TYPES = {
    "tags": pa.map_(pa.string(), pa.string()),
    **dict.fromkeys(("exit_status", "peak_memory", "ranks"), pa.int64()),
    **dict.fromkeys(("elapsed", "efficiency", "core_hours", "lost_core_hours"), pa.float64()),
}


def as_parquet(rows: list[JobRow]) -> bytes:
    schema = pa.schema([(name, _TYPES.get(name, pa.string())) for name in JobRow.__struct_fields__])
    sink = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_pylist(format1.plain(rows), schema), sink, compression="zstd")
    return bytes(sink.getvalue())

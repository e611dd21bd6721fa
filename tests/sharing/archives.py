"""Makes archives, and looks into them without the product's reader."""

import gzip
import io
import tarfile

import pyarrow.parquet as pq

from onlinetrace.sharing.share import share
from onlinetrace.store.folder import RunFolder


def shared(folder, output, budget=200_000, redact=False):
    output.write_bytes(share(RunFolder(folder), budget, redact).content)
    assert output.stat().st_size <= budget
    return output


def readable(name, content):
    """A file's bytes, and what they hold once nothing is compressed."""
    if name.endswith(".parquet"):
        file = pq.ParquetFile(io.BytesIO(content))
        return (
            content
            + repr((file.read().to_pydict(), file.metadata.metadata, file.metadata.to_dict())).encode()
        )
    return content + gzip.decompress(content) if name.endswith(".gz") else content


def all_bytes(archive):
    with tarfile.open(archive) as tar:
        inner = [readable(member.name, tar.extractfile(member).read()) for member in tar]
    return b"".join([readable("x.gz", archive.read_bytes()), *inner])


def messages(report):
    return {warning["code"]: warning["message"] for warning in report["warnings"]}

"""The CPU time and peak memory of `onlinetrace predict` on a quarter, half and all of a large run's regions.

python -m benchmarks.predict_size DIR [OPTIONS OF PREDICT]
"""

import json
import sys
import tempfile
from pathlib import Path

from benchmarks.answers_speed import full_analysis
from onlinetrace.store import layout


def shortened(run, share, folder):
    """Makes the folder a run with the first chunks of each region, and returns their bytes."""
    for name in (layout.REPORT, layout.DETAIL, layout.SITES, layout.TRACE):
        (folder / name).symlink_to(run / name)
    manifest = json.loads((run / layout.MANIFEST).read_text())
    for chunks in manifest["chunks"].values():
        allowed = share * sum(chunk["bytes"] for chunk in chunks)
        while len(chunks) > 1 and sum(chunk["bytes"] for chunk in chunks) > allowed:
            chunks.pop()
    (folder / layout.MANIFEST).write_text(json.dumps(manifest))
    return sum(chunk["bytes"] for chunks in manifest["chunks"].values() for chunk in chunks)


if __name__ == "__main__":
    for share in (0.25, 0.5, 1):
        with tempfile.TemporaryDirectory() as scratch:
            size = shortened(Path(sys.argv[1]).resolve(), share, Path(scratch))
            print(f"{size / 1e6:.0f} MB: {full_analysis(scratch, *sys.argv[2:])}", flush=True)

"""Accounts for every byte under trace/, and keeps the manifest.

Bytes are charged when they are granted, before any host writes them, and released only once they are surely
gone. A grant that a host never confirmed stays charged until its region's folder is removed.
"""

import shutil
from dataclasses import dataclass, field
from pathlib import Path

from onlinetrace.model.regions import Chunk, Manifest, Region
from onlinetrace.store import format1, layout
from onlinetrace.store.layout import FOLDER_BYTES

ENTRY_BYTES = 64  # a folder grows by up to this for each file, and does not shrink again


@dataclass
class _Account:
    charged: int = FOLDER_BYTES
    next_chunk: int = 0
    kinds: set[str] = field(default_factory=set)  # of the streams that have a folder
    chunks: list[Chunk] = field(default_factory=list)  # as in the manifest


class TraceBudget:
    def __init__(self, run: Path, limit: int) -> None:
        self.run, self.limit = run, limit
        self.manifest = Manifest([], {})
        self._accounts: dict[int, _Account] = {}
        self._regions = 0
        self._published = b""

    @property
    def used(self) -> int:
        return FOLDER_BYTES + sum(account.charged for account in self._accounts.values())

    def charged(self, region: int) -> int:
        return self._accounts[region].charged

    def chunks(self, region: int) -> list[Chunk]:
        return self._accounts[region].chunks

    def grant(self, region: int | None, chunks: list[Chunk]) -> tuple[int, int]:
        """Charges chunks to a region, or to a new one. Returns the region and the first chunk's number."""
        if self.used + price(chunks) + FOLDER_BYTES * (region is None) > self.limit:
            raise ValueError("a grant would pass the budget")
        if region is None:
            region = self._regions = self._regions + 1
            layout.region_folder(self.run, region).mkdir()
            self._accounts[region] = _Account()
        account = self._accounts[region]
        kinds = _kinds(chunks)
        account.charged += price(chunks) - FOLDER_BYTES * len(kinds & account.kinds)
        for kind in kinds - account.kinds:
            (layout.region_folder(self.run, region) / kind).mkdir()
            account.kinds.add(kind)
        account.next_chunk += len(chunks)
        return region, account.next_chunk - len(chunks)

    def trim(self, region: int, keep: slice) -> list[Chunk]:
        """Takes the other chunks off the books. Publish, and then `delete` them."""
        account = self._accounts[region]
        cut = account.chunks[: keep.start] + account.chunks[keep.stop :]
        account.chunks = account.chunks[keep]
        return cut

    def delete(self, region: int, chunks: list[Chunk]) -> None:
        for chunk in chunks:
            for kind in ("", *self._accounts[region].kinds):
                for path in layout.chunk_files(self.run, region, chunk.index, kind):
                    path.unlink(missing_ok=True)
            self._accounts[region].charged -= chunk.bytes

    def remove(self, region: int) -> None:
        """Deletes a region that is no longer published. If the folder cannot go, it stays charged."""
        folder = layout.region_folder(self.run, region)
        shutil.rmtree(folder, ignore_errors=True)
        if not folder.exists():
            del self._accounts[region]

    def publish(self, regions: list[Region]) -> None:
        self.manifest = Manifest(regions, {region.id: self.chunks(region.id) for region in regions})
        if (content := format1.encoded(self.manifest)) != self._published:
            layout.replace_file(self.run / layout.MANIFEST, content)
            self._published = content


def price(chunks: list[Chunk]) -> int:
    """Without the region's own folder."""
    files = sum(chunk.files + sum(chunk.streams.values()) for chunk in chunks)
    return sum(chunk.bytes for chunk in chunks) + ENTRY_BYTES * files + FOLDER_BYTES * len(_kinds(chunks))


def _kinds(chunks: list[Chunk]) -> set[str]:
    return {kind for chunk in chunks for kind in chunk.streams}

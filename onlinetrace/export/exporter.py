"""Chooses what to export, fits it to the budget, and puts it in place only once all of it is written."""

import shutil
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

from msgspec.structs import replace

from onlinetrace.errors import InputError
from onlinetrace.export.excerpt import Excerpt
from onlinetrace.export.formats import Format
from onlinetrace.export.rank_lists import checked_ranks
from onlinetrace.model.regions import Region
from onlinetrace.store import layout
from onlinetrace.store.batches import open_region
from onlinetrace.store.folder import RunFolder
from onlinetrace.structure.fitting import Claim, share
from onlinetrace.units import format_size

REPORT_TEXT = "onlinetrace-report.txt"
# No export is this much smaller than its Parquet, so a budget needs no more of a region to be read.
_READ_AHEAD = 8


@dataclass
class Written:
    region: Region
    path: Path  # the file to open
    start: float
    end: float
    ranks: int
    iterations: int | None
    calls: int
    lone_ends: int
    bytes: int


@dataclass
class Exporter:
    """`compress` of None means only if the budget holds too little without it."""

    folder: RunFolder
    format: Format
    output: Path
    ranks: list[int] | None = None
    budget: int | None = None
    compress: bool | None = None
    written: list[Written] = field(default_factory=list)
    left_out: list[Region] = field(default_factory=list)
    bytes: int = 0
    _open: dict[int, Excerpt] = field(default_factory=dict)
    _in_part: int | None = None  # the region that is cut by time, though it has iterations

    def export(self, region: int | None, report_text: str, done: Callable[[float], None]) -> None:
        regions = self._regions(region)
        self._check_output(regions, report_text)
        created = not self.output.exists()
        try:
            self.output.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".export-", dir=self.output) as name:
                self._stage = Path(name)
                (self._stage / REPORT_TEXT).write_text(report_text, "utf-8")
                self._write_all(regions, done)
                self.bytes = _bytes_in(self._stage) + layout.FOLDER_BYTES
                staged = list(self._stage.iterdir())
                _refuse_existing(self.output / path.name for path in staged if path.name != REPORT_TEXT)
                for path in staged:
                    path.replace(self.output / path.name)
        except OSError as error:
            raise InputError(
                f"Cannot write to {self.output}: {error.strerror}. Give another --output."
            ) from None
        finally:
            if created and self.output.is_dir() and not any(self.output.iterdir()):
                self.output.rmdir()

    def _regions(self, wanted: int | None) -> list[Region]:
        """The most telling first."""
        report = self.folder.report
        regions = report.regions if wanted is None else [self.folder.region(wanted)]
        if not regions:
            later = " yet. Try again later" if report.state == "running" else ". Its report says why"
            raise InputError(f"{self.folder.path} has no region{later}.")
        if not (holding := list(filter(self._has_wanted_ranks, regions))):
            kept = "; ".join(f"region {region.id} has {region.rank_list}" for region in regions)
            raise InputError(f"None of these ranks was kept: {kept}. Give --ranks among those.")
        return sorted(holding, key=lambda region: (region.kind != "representative", -(region.coverage or 0)))

    def _has_wanted_ranks(self, region: Region) -> bool:
        kept = checked_ranks(self.folder, region.rank_list, region.ranks)
        return self.ranks is None or not set(self.ranks).isdisjoint(kept)

    def _check_output(self, regions: list[Region], report_text: str) -> None:
        if self.output.resolve().is_relative_to((self.folder.path / layout.TRACE).resolve()):
            raise InputError(
                f"{self.output} is inside the trace, which its budget bounds. Give another --output."
            )
        names = [f"{_stem(region)}{self.format.main_file}" for region in regions]
        _refuse_existing(self.output / f"{name}{suffix}" for name in names for suffix in ("", ".gz"))
        # Several formats of one run can share a folder.
        if (report := self.output / REPORT_TEXT).is_file() and report.read_bytes() != report_text.encode():
            _refuse_existing([report])

    def _write_all(self, regions: list[Region], done: Callable[[float], None]) -> None:
        steps = None if self.budget is None else self._fit(regions, self.budget)
        for index, region in enumerate(regions):
            part = partial(lambda index, part: done((index + part) / len(regions)), index)
            if steps is None:
                self._write(self._read(region), part)
            elif count := steps.get(region.id):
                self._write(self._read(region).narrowed(count), part)
        self._open.clear()
        if not self.written:
            raise InputError("These ranks made no MPI call in the regions. Give other --ranks.")

    def _read(self, region: Region) -> Excerpt:
        """Only the latest region stays open, however many there are."""
        if region.id not in self._open:
            self._open.clear()
            trace = open_region(self.folder, region.id, self.ranks, self._enough(region))
            if region.id == self._in_part:
                region = replace(region, reduced=["part_of_iteration"])
            self._open[region.id] = Excerpt(self.folder, region, trace)
        return self._open[region.id]

    def _write(self, excerpt: Excerpt, done: Callable[[float], None]) -> None:
        if not len(excerpt.trace):
            return
        stem, before = _stem(excerpt.region), _bytes_in(self._stage)
        self.format.write(excerpt, self._stage / stem, bool(self.compress), done)
        path = self.output / f"{stem}{self.format.main_file}{'.gz' if self.compress else ''}"
        written = Written(
            region=excerpt.region,
            path=path,
            start=excerpt.origin / 1e9,
            end=excerpt.end / 1e9,
            ranks=len(excerpt.ranks),
            iterations=excerpt.iterations,
            calls=excerpt.calls,
            lone_ends=excerpt.lone_ends,
            bytes=_bytes_in(self._stage) - before,
        )
        self.written.append(written)

    def _fit(self, regions: list[Region], budget: int) -> dict[int, int]:
        """How many steps of each region are exported, by its id."""
        fixed = _bytes_in(self._stage) + layout.FOLDER_BYTES
        present = [region for region in regions if len(self._read(region).trace)]
        claims = self._claims(present)
        main = max(1, sum(region.kind == "representative" for region in present))
        tight = fixed + sum(claim.size(1) for claim in claims[:main]) > budget
        if tight and self.compress is None and self.format.opens_gzip:
            self.compress = True
            claims = self._claims(present)
        if claims and claims[0].size(1) > budget - fixed >= min(claim.size(1) for claim in claims):
            # A part of an iteration of the main behaviour tells more than whole ones of any other.
            self._open.clear()
            self._in_part = present[0].id
            claims = self._claims(present)
        steps = share(claims, budget - fixed)
        if present and not any(steps):
            least = fixed + min(claim.size(1) for claim in claims)
            raise InputError(
                f"A budget of {format_size(budget)} holds no whole iteration. Give --budget "
                f"{-(-least // 1000)}kB or more, or fewer --ranks."
            )
        self.left_out = [region for region, count in zip(present, steps, strict=True) if not count]
        return {region.id: count for region, count in zip(present, steps, strict=True)}

    def _enough(self, region: Region) -> int | None:
        """The bytes of a region to read, where its start is what a budget keeps."""
        from_start = region.kind not in ("outlier", "final")
        return None if self.budget is None or not from_start or self.ranks else _READ_AHEAD * self.budget

    def _claims(self, regions: list[Region]) -> list[Claim]:
        return [
            Claim(cache(partial(self._measure, region)), self._read(region).steps, region.coverage or 0)
            for region in regions
        ]

    def _measure(self, region: Region, steps: int) -> int:
        trial = self._stage / "trial"
        trial.mkdir()
        excerpt = self._read(region).narrowed(steps)
        self.format.write(excerpt, trial / _stem(region), bool(self.compress), lambda _: None)
        size = _bytes_in(trial)
        shutil.rmtree(trial)
        return size


def _refuse_existing(paths: Iterable[Path]) -> None:
    if path := next(filter(Path.exists, paths), None):
        raise InputError(f"{path} exists already. Remove it, or give another --output.")


def _stem(region: Region) -> str:
    return f"region-{region.id}"


def _bytes_in(folder: Path) -> int:
    return sum(max(path.stat().st_size, layout.FOLDER_BYTES * path.is_dir()) for path in folder.rglob("*"))

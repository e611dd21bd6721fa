"""Chooses what to export, fits it to the budget, and puts it in place only once all of it is written."""

import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

from onlinetrace.errors import InputError
from onlinetrace.export.excerpt import Excerpt
from onlinetrace.export.fitting import Claim, share
from onlinetrace.export.formats import Format
from onlinetrace.ranges import parse_ranks
from onlinetrace.store import layout
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.layout import Json
from onlinetrace.store.trace import read_region
from onlinetrace.units import format_size

REPORT_TEXT = "onlinetrace-report.txt"
# No export is this much smaller than its Parquet, so a budget needs no more of a region to be read.
_READ_AHEAD = 8


@dataclass
class Written:
    region: Json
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
    left_out: list[Json] = field(default_factory=list)
    bytes: int = 0

    def export(self, region: int | None, report_text: str, done: Callable[[float], None]) -> None:
        regions = self._regions(region)
        self._check_output(regions)
        created = not self.output.exists()
        try:
            self.output.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".export-", dir=self.output) as name:
                self._stage = Path(name)
                (self._stage / REPORT_TEXT).write_text(report_text, "utf-8")
                self._write_all(regions, done)
                self.bytes = _bytes_in(self._stage) + layout.FOLDER_BYTES
                for path in list(self._stage.iterdir()):
                    path.replace(self.output / path.name)
        except OSError as error:
            raise InputError(
                f"Cannot write to {self.output}: {error.strerror}. Give another --output."
            ) from None
        finally:
            if created and self.output.is_dir() and not any(self.output.iterdir()):
                self.output.rmdir()

    def _regions(self, wanted: int | None) -> list[Json]:
        """The most telling first."""
        regions = self.folder.report["regions"] if wanted is None else [self.folder.region(wanted)]
        if not regions:
            later = (
                " yet. Try again later"
                if self.folder.report["state"] == "running"
                else ". Its report says why"
            )
            raise InputError(f"{self.folder.path} has no region{later}.")
        if self.ranks is not None:
            holding = [r for r in regions if not set(self.ranks).isdisjoint(parse_ranks(r["rank_list"]))]
            if not holding:
                kept = "; ".join(f"region {r['id']} has {r['rank_list']}" for r in regions)
                raise InputError(f"None of these ranks was kept: {kept}. Give --ranks among those.")
            regions = holding
        return sorted(regions, key=lambda r: (r["kind"] != "representative", -(r.get("coverage") or 0)))

    def _check_output(self, regions: list[Json]) -> None:
        if self.output.resolve().is_relative_to((self.folder.path / layout.TRACE).resolve()):
            raise InputError(
                f"{self.output} is inside the trace, which its budget bounds. Give another --output."
            )
        for region in regions:
            for suffix in ("", ".gz"):
                if (path := self.output / f"{_stem(region)}{self.format.main_file}{suffix}").exists():
                    raise InputError(f"{path} exists already. Remove it, or give another --output.")

    def _write_all(self, regions: list[Json], done: Callable[[float], None]) -> None:
        # Without a budget, only one region is in memory at a time.
        excerpts = map(self._read, regions) if self.budget is None else iter(self._fit(regions, self.budget))
        for index in range(len(regions)):
            if excerpt := next(excerpts):
                self._write(excerpt, partial(lambda index, part: done((index + part) / len(regions)), index))
            del excerpt
        if not self.written:
            raise InputError("These ranks made no MPI call in the regions. Give other --ranks.")

    def _read(self, region: Json, most_bytes: int | None = None) -> Excerpt | None:
        trace = read_region(self.folder, region["id"], self.ranks, most_bytes)
        return Excerpt(self.folder, region, trace) if len(trace.rows["rank"]) else None

    def _write(self, excerpt: Excerpt, done: Callable[[float], None]) -> None:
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

    def _fit(self, regions: list[Json], budget: int) -> list[Excerpt | None]:
        """What is exported of each region."""
        fixed = _bytes_in(self._stage) + layout.FOLDER_BYTES
        excerpts = [self._read(region, self._enough(region, budget)) for region in regions]
        present = [excerpt for excerpt in excerpts if excerpt]
        claims = self._claims(present)
        main = max(1, sum(excerpt.region["kind"] == "representative" for excerpt in present))
        tight = fixed + sum(claim.size(1) for claim in claims[:main]) > budget
        if tight and self.compress is None and self.format.opens_gzip:
            self.compress = True
            claims = self._claims(present)
        steps = share(claims, budget - fixed)
        if present and not any(steps):
            least = fixed + min(claim.size(1) for claim in claims)
            raise InputError(
                f"A budget of {format_size(budget)} holds no whole iteration. Give --budget "
                f"{-(-least // 1000)}kB or more, or fewer --ranks."
            )
        self.left_out = [excerpt.region for excerpt, n in zip(present, steps, strict=True) if not n]
        fitted = [excerpt.narrowed(n) if n else None for excerpt, n in zip(present, steps, strict=True)]
        return fitted + [None] * (len(regions) - len(present))

    def _enough(self, region: Json, budget: int) -> int | None:
        """The bytes of a region to read, where its start is what a budget keeps."""
        from_start = region["kind"] not in ("outlier", "final")
        return _READ_AHEAD * budget if from_start and self.ranks is None else None

    def _claims(self, excerpts: list[Excerpt]) -> list[Claim]:
        return [
            Claim(cache(partial(self._measure, excerpt)), excerpt.steps, excerpt.region.get("coverage") or 0)
            for excerpt in excerpts
        ]

    def _measure(self, excerpt: Excerpt, steps: int) -> int:
        trial = self._stage / "trial"
        trial.mkdir()
        self.format.write(
            excerpt.narrowed(steps), trial / _stem(excerpt.region), bool(self.compress), lambda _: None
        )
        size = _bytes_in(trial)
        shutil.rmtree(trial)
        return size


def _stem(region: Json) -> str:
    return f"region-{region['id']}"


def _bytes_in(folder: Path) -> int:
    return sum(max(path.stat().st_size, layout.FOLDER_BYTES * path.is_dir()) for path in folder.rglob("*"))

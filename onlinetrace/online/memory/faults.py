"""Where a rank whose memory grows has its page faults."""

from onlinetrace.model.records import Asked
from onlinetrace.online.host import Host
from onlinetrace.online.stacks.leaf import Spot, commonest, sampled_spot, texts_of

_MOST_SPOTS = 16
_LEAST_FAULTS = 5  # samples of them, to name a function
_NOTABLE_FAULTS = 0.01  # of the time; the kernel's interrupts look like page faults too, and take less


class FaultPlaces:
    def __init__(self, host: Host) -> None:
        self.rank: int | None = None  # that has been asked to sample them
        self.counts: dict[Spot, int] = {}  # its ring soon forgets them
        self.texts: dict[int, str] = {}
        self._host = host

    def follow(self, rank: int | None) -> None:
        if rank != self.rank:
            for number, wish in (self.rank, Asked.NOTHING), (rank, Asked.FAULTS):
                if number is not None:
                    self._host.memories[number].ask_for(wish)
            self.rank, self.counts, self.texts = rank, {}, {}
        self.read()

    def read(self) -> None:
        """Without the kernel's events, the samples that fell in page faults must do."""
        if self.rank is None or not (sampler := self._host.ranks[self.rank].sampler):
            return
        samples = sampler.latest()
        faults = samples[(samples["at_page_fault"] > 0) & (samples["depth"] > 0)]
        if (faults["weight"] == 0).sum() >= _LEAST_FAULTS:
            faults = faults[faults["weight"] == 0]
        elif faults["weight"].sum() < _NOTABLE_FAULTS * samples["weight"].sum():
            return
        if len(faults) >= max(_LEAST_FAULTS, sum(self.counts.values())):
            most = commonest(faults)[:_MOST_SPOTS]
            self.counts = {sampled_spot(sampler, sample, "main"): count for sample, count in most}
            self.texts = texts_of(b"".join(spot.frames for spot in self.counts), sampler.texts)

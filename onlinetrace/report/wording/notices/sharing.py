"""What a shared or thinned run lacks."""

from onlinetrace.model.measured import Measured
from onlinetrace.model.notices import Notice
from onlinetrace.report.wording.templates import Words, filled

# By their names in the report's `left_out`.
_PARTS = {
    "parts_of_regions": "parts of regions",
    "regions": "region {regions}, which stood for {coverage:.0%} of the run",
    "scatter": "the scatter plots of bursts",
    "digits": "the digits of detail.json after the seventh",
    "loads": "the maps of load and traffic",
    "stacks": "the callers of each site",
    "edges": "the smaller pairs of sites, which comparisons and predictions know only as a sum",
    "windows": "the windows, from which comparisons judge noise",
    "lists": "the samples, and all but the first {listed:.0f} clusters, functions, hosts and the like",
    "details": "all details, so that only a summary is left",
}


def _left_out(notice: Notice, _: Measured) -> str:
    names = notice.names["parts"].split(",")
    parts = "; ".join(_PARTS[name] for name in (["details"] if "details" in names else names))
    if not notice.names.get("regions", "").isdecimal():
        parts = parts.replace("region {regions}", "regions {regions}")
    return filled(f"Left out to fit {{budget:size}}: {parts}.", notice)


def _shortened(notice: Notice, _: Measured) -> str:
    whole = "{iterations:several iteration}" if "iterations" in notice.figures else "{calls:several call}"
    ranks = " and {kept_ranks:,.0f} of its {all_ranks:,.0f} ranks" if "kept_ranks" in notice.figures else ""
    return filled(f"Region {{region:.0f}} keeps {{kept:,.0f}} of its {whole}{ranks}.", notice)


WORDS: Words = {
    "left_out/budget": _left_out,
    "left_out/shortened": _shortened,
    "left_out/totals": "The verdict and the totals are those of the whole run.",
    "left_out/earlier": "{words}",
    "redacted": "Users, hosts, paths, arguments and tags are redacted. Hosts and files are numbered instead.",
    "redacted/warning": "The text of the warning `{warning}` is redacted.",
    "redacted/change": "what changed is redacted",
}

"""The flame graph's data: the tree of stacks, and its widths in the run, in each stage and in each large cluster."""

from collections import defaultdict

from onlinetrace.model.detail import SampledFunction, SampledStack, Samples
from onlinetrace.report import words
from onlinetrace.report.sections import Section
from onlinetrace.report.summary import main_stages
from onlinetrace.store.folder import RunFolder

_SMALLEST = 0.001  # of a graph's width
_MOST_STAGES, _MOST_CLUSTERS = 8, 12


def flame(folder: RunFolder) -> Section | None:
    """web/flame.js draws it."""
    samples = folder.detail.samples
    return Section("Flame graph") if samples and samples.stacks else None


def flame_data(folder: RunFolder) -> dict[str, object] | None:
    samples = folder.detail.samples
    if not samples or not samples.stacks:
        return None
    graphs = {
        title: _widths(samples, stacks) for title, stacks in _choices(folder, samples).items() if stacks
    }
    nodes = {node: samples.nodes[node] for _, widths in graphs.values() for node in widths}
    calls = {samples.nodes[stack.node].function for stack in samples.stacks if stack.state == "mpi"}
    return {
        "functions": {
            node.function: _function(samples.functions[node.function], node.function in calls)
            for node in nodes.values()
        },
        "nodes": nodes,
        "graphs": [
            {"title": title, "time": time, "widths": widths} for title, (time, widths) in graphs.items()
        ],
    }


def _choices(folder: RunFolder, samples: Samples) -> dict[str, list[SampledStack]]:
    report, choices = folder.report, {"The whole run": samples.stacks}
    by_stage, by_cluster = (defaultdict[int | None, list[SampledStack]](list) for _ in range(2))
    for stack in samples.stacks:
        by_stage[stack.stage].append(stack)
        by_cluster[samples.cluster_of(stack)].append(stack)
    longest = sorted(main_stages(report), key=lambda pair: pair[1].start - pair[1].end)[:_MOST_STAGES]
    for number, stage in sorted(longest, key=lambda pair: pair[0]):
        choices[f"Stage {number}, {words.span(stage.start, stage.end)}"] = by_stage[
            report.stages.index(stage)
        ]
    for cluster in report.clusters[:_MOST_CLUSTERS]:
        choices[f"Cluster {cluster.id}, {words.code(cluster.main_function or cluster.code)}"] = by_cluster[
            cluster.id
        ]
    return choices


def _widths(samples: Samples, stacks: list[SampledStack]) -> tuple[float, dict[int, float]]:
    """The whole time, and each node's share with its callees."""
    times, whole = [0.0] * len(samples.nodes), sum(stack.time for stack in stacks)
    for stack in stacks:
        times[stack.node] += stack.time
    for node in reversed(range(len(times))):
        if (caller := samples.nodes[node].caller) is not None:
            times[caller] += times[node]
    return whole, {
        node: round(time / whole, 4) for node, time in enumerate(times) if time > _SMALLEST * whole
    }


def _function(function: SampledFunction, is_call: bool) -> dict[str, str]:
    kind = "call" if is_call else "own" if function.own else "library" if function.says_where else "other"
    return {
        "name": function.name,
        "label": words.code(function.name),
        "where": words.where(function),
        "kind": kind,
    }

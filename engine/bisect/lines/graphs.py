"""The nodes of the FX graphs that a run captured, and the code that added them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from torchbisect.engine.bisect.lines.trace import GraphNode, Line, Trace

_GRAPHS = 3  # later ones mostly repeat the difference


class Makers:
    """The lines that were on the stack when some nodes were added."""

    def __init__(self, trace: Trace, nodes: Mapping[GraphNode, float]) -> None:
        """Each node has a weight from 0 to 1."""
        all_nodes = [node for graph in trace.graphs.values() for node in graph]
        everywhere = Counter(line for node in all_nodes for line in set(node.stack))
        weights: dict[Line, list[float]] = {}
        for node in filter(nodes.__contains__, all_nodes):
            for line in set(node.stack):
                weights.setdefault(line, []).append(nodes[node])
        self._scores: dict[str, dict[int, float]] = {}
        for (path, number), found in weights.items():
            share = len(found) / everywhere[path, number]
            self._scores.setdefault(path, {})[number] = max(found) * share

    def score(self, path: str, span: range) -> float:
        """From 0 to 1, how far these lines added those nodes, and no others."""
        lines = self._scores.get(path, {})
        return max((score for line, score in lines.items() if line in span), default=0)


def extra_nodes(ours: Trace, theirs: Trace) -> dict[GraphNode, float]:
    """The nodes that the other run's graphs lack. Those of the first such graph weigh most."""
    nodes: dict[GraphNode, float] = {}
    for number, extra in zip(range(_GRAPHS), _extra_of_each(ours, theirs), strict=False):
        for node, share in extra.items():
            nodes.setdefault(node, share / (1 + number))
    return nodes


def named_nodes(trace: Trace, words: set[str]) -> dict[GraphNode, float]:
    """The nodes whose operator is one of these words."""
    nodes = (node for graph in trace.graphs.values() for node in graph)
    return {node: 1 for node in nodes if node.operator in words}


def _extra_of_each(ours: Trace, theirs: Trace) -> Iterator[dict[GraphNode, float]]:
    """For each graph with no equal in the other run, yield what the most similar one lacks.

    If it lacks one of three equal nodes, each of them gets a third.
    """
    others = {_frozen(graph): _counted(graph) for graph in [[], *theirs.graphs.values()]}
    for graph in ours.graphs.values():
        if _frozen(graph) not in others:
            own = _counted(graph)
            closest = min(
                others.values(), key=lambda other: ((own - other) + (other - own)).total()
            )
            if extra := own - closest:
                yield {n: extra[n.text] / own[n.text] for n in graph if n.text in extra}


def _counted(graph: Sequence[GraphNode]) -> Counter[str]:
    return Counter(node.text for node in graph)


def _frozen(graph: Sequence[GraphNode]) -> frozenset[tuple[str, int]]:
    return frozenset(_counted(graph).items())

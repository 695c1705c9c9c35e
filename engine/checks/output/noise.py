"""Measure the noise of one build's output: all that differs between its runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import PurePosixPath

from torchbisect.engine.checks.output.tensors import how_they_differ
from torchbisect.engine.checks.output.texts import Text, unequal
from torchbisect.engine.checks.output.tokens import NOISE, NUMBER, Closeness, closeness, tokenize
from torchbisect.runners.common.written import Tensor
from torchbisect.runners.results.measurements import Source
from torchbisect.runners.results.sources import name_pattern

Sources = Sequence[Source]
_COMES_AND_GOES = "only some runs write it"


@dataclass(frozen=True)
class Learned:
    sources: tuple[Source, ...]  # those of the first run, with their noise
    quiet_runs: int  # how many of the last runs showed no new noise
    varies: bool


def learn(runs: Sequence[Sources], tolerance: float | None = None) -> Learned:
    streams = {each.name: each for run in runs for each in run if each.kind in ("stream", "list")}
    known = {each.name for each in runs[0]}
    sources = [*runs[0], *(_empty(each) for name, each in streams.items() if name not in known)]
    firsts, reordered = list(sources), [True] * len(sources)
    amount = quiet_runs = 0
    for run in runs[1:]:
        others = {id(ours): theirs for ours, theirs in paired(firsts, run) if ours}
        for number, first in enumerate(firsts):
            other = others[id(first)]
            sources[number] = _with_noise_from(sources[number], other)
            reordered[number] = reordered[number] and _has_same_lines(first, other)
        before, amount = amount, sum(_amount_of_noise(each, tolerance) for each in sources)
        quiet_runs = quiet_runs + 1 if amount == before else 0
    for number, first in enumerate(firsts):
        if reordered[number] and sources[number] != first:
            sources[number] = replace(first, is_unordered=True)
    return Learned(tuple(sources), quiet_runs, amount > 0)


def with_noise(runs: Sequence[Sources]) -> tuple[Source, ...]:
    """What `learn` finds after the last run. It then frees what it kept for further runs."""
    sources = learn(runs).sources
    _with_noise_from.cache_clear()
    _amount_of_noise.cache_clear()
    return sources


def paired(ours: Sources, theirs: Sources) -> Iterator[tuple[Source | None, Source | None]]:
    """Files whose names hold a time or a random id pair up by the rest of their names."""
    found: dict[int, Source] = {}
    left = list(theirs)
    for key in (str, name_pattern, _depth_and_extension):
        waiting: dict[tuple[bool, object], list[Source]] = {}
        for each in left:
            if key is str or each.is_file:
                waiting.setdefault((each.is_file, key(each.name)), []).append(each)
        for number, each in enumerate(ours):
            if number not in found and (like := waiting.get((each.is_file, key(each.name)))):
                found[number] = like.pop(0)
        taken = set(map(id, found.values()))
        left = [each for each in left if id(each) not in taken]
    for number, each in enumerate(ours):
        yield each, found.get(number, None if each.is_file else _empty(each))
    for each in left:
        yield None if each.is_file else _empty(each), each


def count_lines(sources: Sources) -> list[int]:
    return sorted(each.text.count("\n") for each in sources)


def _depth_and_extension(name: str) -> tuple[int, str]:
    return name.count("/"), PurePosixPath(name).suffix


def _empty(source: Source) -> Source:
    return Source(source.name, source.kind)


def _has_same_lines(first: Source, other: Source | None) -> bool:
    """Whether they differ at most in the order of their lines, as those of threads do."""
    if other is None or first.kind not in ("stream", "text"):
        return False
    return first.text == other.text or _sorted_words(first.text) == _sorted_words(other.text)


@lru_cache(maxsize=32)
def _sorted_words(text: str) -> int:
    tokens = Text.of(Source("", "text", text), None).with_sorted_lines().tokens
    return hash(tuple(token.text for token in tokens if token.key != NOISE))


@lru_cache(maxsize=64)  # `learn` is called again after each run
def _with_noise_from(source: Source, other: Source | None) -> Source:
    if other is None or other.kind != source.kind:
        return Source(source.name, "bytes", problem=_COMES_AND_GOES)
    theirs = {tensor.name: tensor for tensor in other.tensors}
    tensors = tuple(_with_variation(each, theirs.get(each.name)) for each in source.tensors)
    if source.text == other.text:
        return replace(source, tensors=tensors)
    noise = dict(source.noise)
    varied, gaps = _differences(source.text, other.text)
    for offset, own, value in varied:
        known = noise.get(offset, own)
        if not value or (known and _gap(own, value) >= _gap(own, known)):
            noise[offset] = value
    return replace(
        source,
        tensors=tensors,
        noise=tuple(sorted(noise.items())),
        noisy_gaps=tuple(sorted({*source.noisy_gaps, *gaps})),
    )


def _gap(a: str, b: str) -> float:
    return abs(float(a) - float(b))


def _differences(first: str, other: str) -> tuple[list[tuple[int, str, str]], list[int]]:
    """The offset of each token that differs, with both texts for a number, and those of gaps."""
    ours, theirs = tokenize(first), tokenize(other)
    varied, gaps = [], []
    for here, there in unequal(ours, theirs):
        if not here:
            gaps.append(ours[here.start].offset if here.start < len(ours) else -1)
        for token in (ours[place] for place in here):
            is_number = there and token.key == theirs[there.start].key == NUMBER
            varied.append((token.offset, token.text, theirs[there.start].text if is_number else ""))
    return varied, gaps


def _with_variation(tensor: Tensor, other: Tensor | None) -> Tensor:
    if tensor.varies == "yes" or (other and other.checksum == tensor.checksum):
        return tensor
    is_close = other is not None and not how_they_differ(tensor, other, None)
    return replace(tensor, varies="within tolerance" if is_close else "yes")


@lru_cache(maxsize=64)
def _amount_of_noise(source: Source, tolerance: float | None) -> int:
    tensors = sum(each.varies == "yes" for each in source.tensors)
    if not source.noise:
        return tensors + len(source.noisy_gaps)
    texts = {token.offset: token.text for token in tokenize(source.text)}
    tokens = sum(
        not other or closeness(texts[offset], other, tolerance) is Closeness.DIFFERENT
        for offset, other in source.noise
    )
    return tensors + len(source.noisy_gaps) + tokens

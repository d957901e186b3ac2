"""Entry ranges: what is left to do, and how to cut it up."""

from collections.abc import Iterable


def gaps(whole: range, covered: Iterable[range]) -> list[range]:
    """The parts of `whole` outside the ranges in `covered`, which lie within it."""
    found, position = [], whole.start
    for part in sorted(filter(None, covered), key=lambda part: part.start):
        found.append(range(position, part.start))
        position = max(position, part.stop)
    return [gap for gap in (*found, range(position, whole.stop)) if gap]


def split(todo: list[range], largest: int, smallest: int, workers: int) -> list[range]:
    """Cut into ranges that shrink towards the end, so that all workers finish together."""
    remaining = sum(map(len, todo))
    pieces = []
    for rest in todo:
        while rest:
            share = remaining // (2 * workers) if workers > 1 else largest
            piece = rest[: min(largest, max(smallest, share))]
            pieces.append(piece)
            rest, remaining = rest[len(piece) :], remaining - len(piece)
    return pieces


def spelt(ranges: list[range]) -> str:
    """As --entries takes them."""
    more = f" and {len(ranges) - 20} more" if len(ranges) > 20 else ""
    return ", ".join(f"{part.start}:{part.stop}" for part in ranges[:20]) + more

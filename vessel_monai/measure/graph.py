"""A mask's skeleton as a graph of pixel paths that meet at junctions."""

from collections import defaultdict
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from skimage.morphology import skeletonize

SMALLEST_PIECE = 12
LARGEST_PINHOLE = 12


@dataclass(eq=False)
class Path:
    """Points from node `start` to node `end`. A node is named by its pixel's flat index."""

    start: int
    end: int
    points: np.ndarray

    def leaving(self, node: int) -> "Path":
        return self if node == self.start else Path(self.end, self.start, self.points[::-1])

    @property
    def length(self) -> float:
        return float(np.hypot(*np.diff(self.points, axis=0).T).sum())


def tidy(mask: np.ndarray) -> np.ndarray:
    """The mask without specks and pinholes, each of which would add a branch or a loop."""
    mask = mask & ~_small_pieces(mask, SMALLEST_PIECE, 8)
    return mask | _small_pieces(~mask, LARGEST_PINHOLE, 4)


def _small_pieces(mask: np.ndarray, area: int, connectivity: int) -> np.ndarray:
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=connectivity)
    small = stats[:, cv2.CC_STAT_AREA] <= area
    small[0] = False
    return small.take(labels) if small.any() else np.zeros_like(mask)


def skeleton_paths(mask: np.ndarray, radius: np.ndarray) -> list[Path]:
    """The skeleton's paths, without the spurs that bumps in a vessel's wall leave."""
    paths = _trace(skeletonize(mask))
    for _ in range(2):
        paths = join_paths(_without_spurs(paths, radius))
    return paths


def paths_at_nodes(paths: list[Path]) -> dict[int, list[Path]]:
    meeting = defaultdict(list)
    for path in paths:
        meeting[path.start].append(path)
        meeting[path.end].append(path)
    return meeting


def _trace(skeleton: np.ndarray) -> list[Path]:
    padded = np.pad(skeleton, 1)
    flat, stride = padded.ravel(), padded.shape[1]
    pixels = np.flatnonzero(flat)
    links = [(step, flat[pixels + step]) for step in (1, stride)]
    # A diagonal link counts only where no corner pixel carries it, or every bend would be a junction.
    links += [
        (stride + side, flat[pixels + stride + side] & ~flat[pixels + stride] & ~flat[pixels + side])
        for side in (1, -1)
    ]
    neighbours = defaultdict(list)
    for step, linked in links:
        for pixel in pixels[linked].tolist():
            neighbours[pixel].append(pixel + step)
            neighbours[pixel + step].append(pixel)

    nodes = [pixel for pixel, near in neighbours.items() if len(near) != 2]
    stops, paths = set(nodes), []
    # Whatever is left after the walks from the nodes is a closed ring.
    for start in [*nodes, *neighbours]:
        while neighbours[start]:
            walk = [start]
            while len(walk) == 1 or (walk[-1] not in stops and neighbours[walk[-1]]):
                following = neighbours[walk[-1]].pop()
                neighbours[following].remove(walk[-1])
                walk.append(following)
            points = np.column_stack(np.divmod(walk, stride)) - 1
            first, last = points[[0, -1]] @ (skeleton.shape[1], 1)
            paths.append(Path(int(first), int(last), points.astype(float)))
    return paths


def _without_spurs(paths: list[Path], radius: np.ndarray) -> list[Path]:
    dropped = {path for path in paths if path.start == path.end and len(path.points) < 8}
    meeting = paths_at_nodes([path for path in paths if path not in dropped])
    for node, here in meeting.items():
        if len(here) > 2:
            shortest = 1.5 * radius.flat[node] + 4
            dropped |= {p for p in here if len(meeting[p.leaving(node).end]) == 1 and p.length < shortest}
            # A blob is all spurs. Its longest two stay, so that it does not vanish.
            if dropped.issuperset(here):
                dropped -= set(sorted(here, key=lambda path: path.length)[-2:])
    return [path for path in paths if path not in dropped]


def join_paths(paths: list[Path]) -> list[Path]:
    """Join the paths that meet at a node with no third."""
    partners = {}
    for node, here in paths_at_nodes(paths).items():
        if len(here) == 2 and here[0] is not here[1]:
            partners[here[0], node], partners[here[1], node] = here[1], here[0]
    return [
        Path(run[0].start, run[-1].end, np.concatenate([run[0].points, *(path.points[1:] for path in run[1:])]))
        for run in follow(paths, partners)
    ]


def follow(paths: list[Path], partners: dict[tuple[Path, int], Path]) -> list[list[Path]]:
    """Every path once, in runs from end to end. `partners[path, node]` continues `path` beyond `node`."""
    open_ends = [(path, node) for path in paths for node in (path.start, path.end) if (path, node) not in partners]
    seen, runs = set(), []
    for first, node in [*open_ends, *((path, path.start) for path in paths)]:
        run: list[Path] = []
        path: Path | None = first
        while path is not None and path not in seen:
            seen.add(path)
            run.append(path.leaving(node))
            node = run[-1].end
            path = partners.get((path, node))
        if run:
            runs.append(run)
    return runs


def merge_junctions(paths: list[Path], radius: np.ndarray) -> list[Path]:
    """Make one junction of those that lie within each other's vessel, as the two forks of a crossing do."""
    meeting = paths_at_nodes(paths)
    groups, kept = DisjointSet(meeting), []
    for path in paths:
        between_junctions = min(len(meeting[path.start]), len(meeting[path.end])) > 2
        if between_junctions and path.length < radius.flat[path.start] + radius.flat[path.end] + 1:
            groups.merge(path.start, path.end)
        else:
            kept.append(path)
    return join_paths([Path(groups[path.start], groups[path.end], path.points) for path in kept])


def heading(path: Path, skip: int, span: int) -> np.ndarray:
    """The unit direction in which a path leaves its start, judged over `span` points after the first `skip`."""
    last = min(skip + span, len(path.points) - 1)
    step = path.points[last] - path.points[min(skip, last // 3)]
    return step / max(float(np.hypot(*step)), 1e-6)


def whole_vessels(paths: list[Path], radius: np.ndarray) -> list[list[Path]]:
    """Runs of paths that are one vessel: at each junction the straightest pairs of like width continue each other."""
    partners: dict[tuple[Path, int], Path] = {}
    width = {path: float(np.median(radius[tuple(path.points.round().astype(int).T)])) + 0.5 for path in paths}
    for node, here in paths_at_nodes(paths).items():
        here = [path for path in here if path.start != path.end]
        reach = int(radius.flat[node])
        headings = [heading(path.leaving(node), reach, 2 * reach + 8) for path in here]
        pairs = [
            (bend + abs(np.log(width[here[i]] / width[here[j]])), i, j)
            for i in range(len(here))
            for j in range(i)
            if (bend := 1 + headings[i] @ headings[j]) < 0.7
        ]
        for _, i, j in sorted(pairs):
            if (here[i], node) not in partners and (here[j], node) not in partners:
                partners[here[i], node], partners[here[j], node] = here[j], here[i]
    return follow(paths, partners)

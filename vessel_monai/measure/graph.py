"""A mask's skeleton as a graph of pixel paths that meet at junctions."""

from collections import defaultdict
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from skimage.morphology import skeletonize

LARGEST_FLAW = 12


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
    tidied = mask.astype(np.uint8, order="C")
    outlines, nesting = cv2.findContours(tidied, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
    specks: list[np.ndarray] = []
    pinholes: list[np.ndarray] = []
    for index, outline in enumerate(outlines):
        is_hole = nesting[0, index, 3] >= 0
        # Pick's theorem counts the pixels. A piece's outline runs on the piece, and a hole's around the hole.
        if cv2.contourArea(outline) + (-0.5 if is_hole else 0.5) * len(outline) + 1 <= LARGEST_FLAW:
            (pinholes if is_hole else specks).append(outline)
    for flaws, value in ((pinholes, 1), (specks, 0)):
        cv2.drawContours(tidied, flaws, -1, (value,), cv2.FILLED)
    return tidied.view(bool)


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
    one_way = np.concatenate([pixels[linked, None] + (0, step) for step, linked in links])
    # Step 2i goes along link i, and step 2i + 1 comes back.
    sources = one_way.ravel()
    order = np.argsort(sources, kind="stable")
    _, starts, degrees = np.unique(sources[order], return_index=True, return_counts=True)
    out, other_out = order[starts[degrees == 2]], order[starts[degrees == 2] + 1]
    onward = np.full(len(sources), -1)
    onward[out ^ 1], onward[other_out ^ 1] = other_out, out

    following, walked, paths = onward.tolist(), [False] * len(one_way), []
    places = np.column_stack(np.divmod(sources, stride)) - 1.0
    nodes = (places @ (skeleton.shape[1], 1)).astype(int)
    # Whatever is left after the walks from the nodes is a closed ring.
    for step in [*order[np.repeat(degrees != 2, degrees)].tolist(), *range(0, len(sources), 2)]:
        if walked[step >> 1]:
            continue
        walk = []
        while step >= 0 and not walked[step >> 1]:
            walked[step >> 1] = True
            walk.append(step)
            step = following[step]
        walk.append(walk[-1] ^ 1)
        paths.append(Path(int(nodes[walk[0]]), int(nodes[walk[-1]]), places[walk]))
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


def _median_radius(path: Path, radius: np.ndarray) -> float:
    radii = np.sort(radius[tuple(path.points.astype(int).T)])
    return float(radii[len(radii) // 2])


def whole_vessels(paths: list[Path], radius: np.ndarray) -> list[list[Path]]:
    """Runs of paths that are one vessel: at each junction the straightest pairs of like width continue each other."""
    partners: dict[tuple[Path, int], Path] = {}
    width = {path: _median_radius(path, radius) + 0.5 for path in paths}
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

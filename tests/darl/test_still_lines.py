import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import vessel_monai
from darl_monai.modalities import Angiography
from darl_monai.modalities.following import LineFollower
from darl_monai.modalities.still_lines import StillLines
from vessel_monai.errors import UsageError

ROWS, COLUMNS = np.indices((192, 256))
EMPTY, FRAMES = 6, 16


def line(distance, depth):
    return depth * np.exp(-((distance / 2.2) ** 2))


def wire(across=0.0):
    return line(COLUMNS - 70 - 0.3 * ROWS - across, 0.5)


def vessel(time, beat=14, width=1):
    return line((ROWS - 60 - beat * np.sin(1.3 * time) - 20 * np.sin(COLUMNS / 50)) / width, 0.3)


def pictures(depths):
    run = torch.tensor((120 + 0.05 * COLUMNS) * np.exp(-np.array(depths)), dtype=torch.float32)[:, None]
    run[:, :, 0, 0] = 0  # Fixes the level of black.
    return run


def dye(beat=14, empty=EMPTY):
    return [(time >= empty) * vessel(time, beat) for time in range(FRAMES)]


def shown(run, side=256):
    modality = Angiography(side, lift_still_lines=True)
    return modality.working_grey(run, modality.frame(run))


def error(found, expected):
    """The largest difference of the logarithms, away from the picture's edge."""
    return float((found / expected).log()[:, :, 12:-12, 12:-12].abs().max())


@pytest.mark.parametrize(("sway", "left"), [(0, 0.07), (1.5, 0.2)])
def test_a_wire_goes_and_the_vessel_that_crosses_it_stays(sway, left):
    wires = [wire(sway * np.sin(max(0, time - EMPTY))) for time in range(FRAMES)]
    assert error(shown(pictures(np.add(dye(), wires))), pictures(dye())) < left


def test_dye_that_arrives_stays_although_it_never_moves():
    run = pictures(dye(beat=0))
    assert error(shown(run), run) < 0.01


def test_a_run_that_begins_filled_is_shown_as_it_is():
    run = pictures(np.add(dye(beat=0, empty=0), wire()))
    assert torch.equal(shown(run), run)


def test_a_line_that_moves_away_leaves_no_ghost():
    wires = [wire(40 * (time >= EMPTY)) for time in range(FRAMES)]
    run = pictures(np.add(dye(), wires))
    assert error(shown(run), run) < 0.01


def test_exposure_that_changes_during_a_run_changes_nothing_else():
    run, exposure = pictures(np.add(dye(), wire())), torch.linspace(40, 25, FRAMES)[:, None, None, None]
    assert error(shown(run * exposure), shown(run) * exposure) < 1e-3


@pytest.mark.parametrize(("down", "across"), [(2.5, -1), (-3, 0), (0, 2)])
def test_lines_are_followed_each_way(down, across):
    def loops(down, across):
        return line(np.hypot((ROWS - down) % 48 - 24, (COLUMNS - across) % 64 - 32) - 15, 0.4)

    follow = LineFollower(torch.tensor(loops(0, 0), dtype=torch.float32)[None, None])
    found, expected = follow(pictures([loops(down, across)]))[0, 0].numpy(), loops(down, across)
    assert abs(found - expected).mean() < 0.3 * abs(loops(0, 0) - expected).mean()


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(16, 90), st.integers(48, 90), st.integers(1, 3), st.integers(0, 99))
def test_a_line_goes_from_a_run_of_any_size(rows, columns, empty, seed):
    plain = 100 + torch.rand(4, 1, rows, columns, generator=torch.Generator().manual_seed(seed))
    run = plain * (1 - 0.3 * torch.exp(-(((torch.arange(columns) - columns // 2) / 2.5) ** 2)))
    lifted = StillLines(lambda at: run[at, None], len(run), empty).lift(run)
    assert (lifted >= run).all() and (lifted - plain).abs().max() < 10


def test_the_shipped_bundle_marks_no_still_wire_that_winds_like_a_vessel():
    lead = line(1.5 * (COLUMNS - 170 - 14 * np.sin(ROWS / 16)), 0.3)
    grain = np.random.default_rng(0).normal(0, 0.01, (10, *lead.shape))
    # A thinner vessel with no branch is partly taken for a wire, lifted or not.
    artery = [(time >= 4) * vessel(time, width=1.5) for time in range(10)]
    cine = pictures(artery + lead + grain)[:, 0].numpy()
    lifted, left_in = (
        vessel_monai.segment("angio", cine, **chosen).mask[-1] for chosen in ({}, {"lift_still_lines": False})
    )
    on_lead, on_vessel = (lead > 0.2) & (artery[-1] < 0.001), artery[-1] > 0.2
    assert lifted[on_lead].mean() < 0.05 and left_in[on_lead].mean() > 0.5
    assert lifted[on_vessel].mean() > 0.9


def test_a_word_that_is_no_switch_is_named():
    with pytest.raises(UsageError, match="lift_still_lines is 'perhaps'"):
        Angiography(lift_still_lines="perhaps")


@pytest.mark.cuda
def test_the_gpu_lifts_what_the_cpu_does():
    run = pictures(np.add(dye(), wire()))
    assert error(shown(run.cuda()).cpu(), shown(run)) < 0.01

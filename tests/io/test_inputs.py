import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter
from toy_inference import angiogram, save

from vessel_monai.errors import InputError, UsageError
from vessel_monai.io import VesselLoadImaged, read_scan
from vessel_monai.io.inputs import gather_scans
from vessel_monai.io.labels import LabelFolder
from vessel_monai.io.names import fold


def names(*inputs, kind="angio", stack="auto", notes=None):
    return [scan.name for scan in gather_scans(inputs, kind, stack, (notes if notes is not None else []).append)]


def touch(root, *paths):
    return [save(root / path, angiogram(), format="PNG") for path in paths]


def eye(seed, count=12):
    """B-scans that change slowly, with fresh speckle in each."""
    random = np.random.default_rng(seed)
    tissue = gaussian_filter(random.normal(size=(count, 96, 120)), (3, 2, 2))
    return np.clip(128 + 40 * tissue / tissue.std() + random.normal(0, 5, tissue.shape), 0, 255).astype(np.uint8)


def write_numbered(folder, pictures):
    return [save(folder / f"scan {number}.png", picture) for number, picture in enumerate(pictures, 1)]


def test_names_mirror_the_folder_and_lose_only_known_extensions(tmp_path):
    touch(tmp_path, "p10/f.png", "p9/f.PNG", "1.2.840.7.png", "v1.5 é.png")
    assert names(tmp_path) == ["1.2.840.7", "p9/f", "p10/f", "v1.5 é"]


def test_several_inputs_are_named_as_briefly_as_tells_them_apart(tmp_path):
    first, second, other = touch(tmp_path, "x/p1/f.png", "y/p1/f.png", "y/p2/g.png")
    assert names(first, other) == ["f", "g"]
    assert names(first, second) == ["x/p1/f", "y/p1/f"]
    assert names(first.parent, other.parent) == ["p1/f", "p2/g"]
    assert names(first.parent, second.parent) == ["x/p1/f", "y/p1/f"]
    assert len(names(first, first, first.parent)) == 1


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    paths=st.sets(
        st.tuples(*map(st.sampled_from, (["", "p/", "P/"], ["a", "A", "a.png", "a.png~2"], [".png", ".PNG", ".jpg"]))),
        min_size=1,
    ),
    as_files=st.booleans(),
)
def test_no_two_inputs_share_a_name_even_where_case_is_ignored(tmp_path_factory, paths, as_files):
    root = tmp_path_factory.mktemp("names")
    touch(root, *map("".join, paths))
    files = [path for path in root.rglob("*") if path.is_file()]
    assert len({fold(name) for name in (names(*files) if as_files else names(root))}) == len(files)


def test_numbered_b_scans_are_one_volume_in_numeric_order(tmp_path):
    write_numbered(tmp_path / "left eye", eye(0))
    (tmp_path / "left eye/Thumbs.db").write_bytes(b"x")
    notes = []
    assert names(tmp_path, kind="choroid", notes=notes) == names(tmp_path / "left eye", kind="choroid") == ["left eye"]
    assert "read as one volume" in notes[0]
    np.testing.assert_array_equal(read_scan(tmp_path / "left eye").numpy()[0].T, eye(0))
    assert len(names(tmp_path, kind="choroid", stack="never")) == 12


def test_different_eyes_are_not_stacked_unless_asked(tmp_path):
    write_numbered(tmp_path, [eye(seed)[0] for seed in range(6)])
    notes = []
    assert len(names(tmp_path, kind="choroid", notes=notes)) == 6
    assert "read as single images" in notes[0]
    assert names(tmp_path, kind="choroid", stack="always") == [tmp_path.name]


def test_two_volumes_numbered_as_one_are_refused_at_their_seam(tmp_path):
    write_numbered(tmp_path, [*eye(0), *eye(1)])
    (scan,) = gather_scans([tmp_path], "choroid", "auto", print)
    with pytest.raises(InputError, match=r"scan 12\.png and scan 13\.png"):
        VesselLoadImaged("image", "choroid")({"image": scan.files, "guessed_stack": scan.guessed})


@pytest.mark.parametrize("fault", ["missing", "truncated", "other size"])
def test_a_broken_run_falls_apart_into_single_images(tmp_path, fault):
    path = write_numbered(tmp_path, eye(0))[4]
    if fault == "missing":
        path.unlink()
    elif fault == "truncated":
        path.write_bytes(path.read_bytes()[:500])
    else:
        save(path, eye(0)[4, :90])
    assert len(names(tmp_path, kind="choroid")) == len(list(tmp_path.iterdir()))


def test_a_folder_without_images_is_a_wrong_call(tmp_path):
    (tmp_path / "eye.e2e").write_bytes(b"x")
    with pytest.raises(UsageError, match=r"holds no images in a supported format \(it holds eye\.e2e\)"):
        names(tmp_path)


def test_labels_pair_by_name_with_or_without_an_ending(tmp_path):
    paths = touch(tmp_path, "a_gt.png", "p/b_mask.PNG", "c.png", "d.png", "d.tif", "unused.png")
    labels = LabelFolder(tmp_path, ["a", "p/b", "sub/c", "d", "e"])
    assert [labels.find(name) for name in ("a", "p/b", "sub/c")] == paths[:3]
    assert labels.unclaimed() == ["unused"]
    with pytest.raises(InputError, match="both"):
        labels.find("d")
    with pytest.raises(InputError, match="there is no e_mask"):
        labels.find("e")


def test_one_label_never_serves_two_cases(tmp_path):
    touch(tmp_path, "f.png")
    with pytest.raises(InputError, match="there is no"):
        LabelFolder(tmp_path, ["p1/f", "p2/f"]).find("p1/f")

import json
from pathlib import Path

import nibabel
import numpy as np
import pytest
from PIL import Image
from toy_training import write_picture

from vessel_monai.errors import InputError, UsageError
from vessel_monai.training import find_training_data
from vessel_monai.training.checking import check_training_data


def write_label(path, rows=16, columns=20, value=255, background=0):
    pixels = np.full((rows, columns), background, np.uint8)
    pixels[3:5, 2:9] = value
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def write_nifti(path, voxels, affine=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(voxels.astype(np.uint8), np.eye(4) if affine is None else affine), path)


def noise(*shape):
    return np.random.default_rng(0).integers(256, size=shape)


def lay_out(root, *names):
    for name in names:
        (write_label if "label" in name.lower() or "mask" in name else write_picture)(root / name)
    return root


def pairs(source, root=None, **options):
    def short(path):
        return path and Path(path).relative_to(root or source).as_posix()

    return {short(item["image"]): short(item.get("label")) for item in find_training_data(source, **options)}


def test_labelled_and_unlabelled_data_are_found_together(tmp_path):
    lay_out(tmp_path, "site/Images/a.png", "site/Images/é b.JPG", "site/Images/x/a.png", "more/deep/c.png")
    lay_out(tmp_path, "site/Labels/A_gt.png", "site/Labels/é b_mask.tif", "site/Labels/x/a.png")
    lay_out(tmp_path, "site/Labels/a_overlay.png", "more/c_mask.png", "more/c_overlay.png")
    (tmp_path / "site/Images/Thumbs.db").write_bytes(b"0")
    assert pairs(tmp_path) == {
        "site/Images/a.png": "site/Labels/A_gt.png",
        "site/Images/é b.JPG": "site/Labels/é b_mask.tif",
        "site/Images/x/a.png": "site/Labels/x/a.png",
        "more/deep/c.png": None,
    }


def test_masks_in_another_folder_are_not_taken_for_scans(tmp_path, caplog):
    assert pairs(lay_out(tmp_path, "images/a.png", "masks/a.png")) == {"images/a.png": None}
    assert "Labels count only in labels/" in caplog.text


def test_test_images_of_nnunet_stay_out(tmp_path):
    lay_out(tmp_path, "imagesTr/a_0000.png", "labelsTr/a.png", "imagesTs/b_0000.png")
    (tmp_path / "dataset.json").write_text('{"numTraining": 1}')
    assert pairs(tmp_path) == {"imagesTr/a_0000.png": "labelsTr/a.png"}


def test_a_folder_of_frames_pairs_with_one_file_on_either_side(tmp_path):
    lay_out(tmp_path, *(f"{folder}/{frame}.png" for folder in ("images/a", "labels/b_mask") for frame in range(3)))
    write_nifti(tmp_path / "labels/a.nii.gz", noise(20, 16, 3) > 200)
    write_nifti(tmp_path / "images/b.nii", noise(20, 16, 3))
    assert pairs(tmp_path) == {"images/a": "labels/a.nii.gz", "images/b.nii": "labels/b_mask"}


def test_a_label_may_have_a_singleton_third_axis(tmp_path):
    write_nifti(lay_out(tmp_path, "images/a.png") / "labels/a.nii.gz", noise(20, 16, 1) > 200)
    assert find_training_data(tmp_path)[0]["shape"] == (20, 16)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["images/a.png", "images/b.png", "labels/a.png"], r"b\.png has no label"),
        (["images/a.png", "labels/a.png", "labels/z.png"], r"z\.png has no image"),
        (["images/a.png", "labels/a.png", "labels/a_gt.png"], r"a\.png has two labels"),
        (["images/a.png", "images/a.jpg", "labels/a.png"], "could belong to"),
    ],
)
def test_a_file_without_its_one_partner_is_named(tmp_path, names, message):
    with pytest.raises(InputError, match=message):
        find_training_data(lay_out(tmp_path, *names))


def test_an_empty_labels_folder_is_named(tmp_path):
    (lay_out(tmp_path, "images/a.png") / "labels").mkdir()
    with pytest.raises(InputError, match="labels holds no labels"):
        find_training_data(tmp_path)


@pytest.mark.parametrize(
    ("label", "message"),
    [
        ({"rows": 20, "columns": 16}, r"labels/a\.png is 16×20, but the image is 20×16"),
        ({"value": 0, "background": 255}, r"labels/a\.png marks 96% of it"),
        ({"value": 0}, "every label is empty"),
    ],
)
def test_a_label_that_would_mislead_is_named(tmp_path, label, message):
    write_label(lay_out(tmp_path, "images/a.png") / "labels/a.png", **label)
    with pytest.raises(InputError, match=message):
        find_training_data(tmp_path)


def test_a_label_of_another_orientation_is_named(tmp_path):
    write_nifti(tmp_path / "images/a.nii", noise(20, 16, 3), np.diag([0.01, 0.004, 0.03, 1]))
    write_nifti(tmp_path / "labels/a.nii", noise(20, 16, 3) > 200, np.diag([-0.01, 0.004, 0.03, 1]))
    with pytest.raises(InputError, match="another orientation"):
        find_training_data(tmp_path)


def test_every_faulty_label_is_named_at_once(tmp_path):
    lay_out(tmp_path, "images/a.png", "images/b.png", "labels/a.png", "labels/b.png")
    (tmp_path / "labels/a.png").write_bytes(b"")
    write_label(tmp_path / "labels/b.png", rows=17)
    with pytest.raises(InputError, match=r"labels/a\.png.*\n.*labels/b\.png"):
        find_training_data(tmp_path)


def test_an_unreadable_unlabelled_image_is_named_and_left_out(tmp_path, caplog):
    broken = lay_out(tmp_path, "a.png", "b.png") / "b.png"
    broken.write_bytes(broken.read_bytes()[:60])
    items = find_training_data(tmp_path)
    assert ([Path(item["image"]).name for item in items], items.unreadable) == (["a.png"], 1)
    assert [str(broken) in message for message in caplog.messages] == [True]
    with pytest.raises(InputError, match=r"b\.png"):
        find_training_data(broken)


def test_a_missing_or_empty_folder_is_named(tmp_path):
    with pytest.raises(UsageError, match="nowhere: there is no such folder"):
        find_training_data(tmp_path / "nowhere")
    with pytest.raises(UsageError, match=f"{tmp_path.name}: there is no image"):
        find_training_data(tmp_path)


def test_checked_items_are_not_read_again(tmp_path):
    items = find_training_data(lay_out(tmp_path, "a.png"))
    (tmp_path / "a.png").unlink()
    assert check_training_data(items) is items


DECATHLON = json.dumps(
    {
        "training": [{"image": "./i/a b.png", "label": "./label/a.png", "fold": 0}, {"image": ["i/c.png"]}],
        "validation": [{"image": "i/held_out.png"}],
    }
)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("dataset.json", DECATHLON.encode()),
        ("list.JSON", DECATHLON.encode("utf-8-sig")),
        ("list.json", DECATHLON.encode("utf-16")),
        ("list.json", b'[{"Image": "i\\\\a b.png ", "Mask": "label/a.png"}, "i/c.png", "i/c.png"]'),
        ("list.csv", b"image,label\ni/a b.png,label/a.png\ni/c.png,\n"),
        (
            "list.csv",
            "Study;;\r\nImage path;Label;Age\r\ni\\a b.png;label\\a.png;1\r\ni/c.png;N/A;\r\n;;".encode("utf-8-sig"),
        ),
        ("list.txt", b'label\timage\n"label/a.png"\t"i/a b.png"\n\ti/c.png'),
    ],
)
def test_a_datalist_reads_the_same_however_it_was_saved(tmp_path, name, content):
    (lay_out(tmp_path, "i/a b.png", "i/c.png", "i/held_out.png", "label/a.png") / name).write_bytes(content)
    source = tmp_path if name == "dataset.json" else tmp_path / name
    assert pairs(source, tmp_path) == {"i/a b.png": "label/a.png", "i/c.png": None}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("list.json", '{"training": ["a.png",]}', "not valid JSON.*line 1"),
        ("list.json", '{"test": ["a.png"]}', "needs a list of images under 'training'"),
        ("list.json", '[{"image": 7}]', "entry 1: the image is 7"),
        ("list.csv", "image,lable\na.png,label.png", "'lable' is unknown"),
        ("list.csv", "image,label\na.png,gone.png", r"line 2: the label .*gone\.png is missing"),
        ("list.csv", "image,label\na.png,label.png\na.png,", "line 3.*listed twice"),
        ("list.xlsx", "PK", "CSV UTF-8"),
    ],
)
def test_a_faulty_datalist_gets_its_cause(tmp_path, name, content, message):
    (lay_out(tmp_path, "a.png", "label.png") / name).write_text(content)
    with pytest.raises(InputError, match=message):
        find_training_data(tmp_path / name)


def test_b_scans_join_into_volumes_with_their_labels_and_spacing(tmp_path):
    lay_out(tmp_path, *(f"{top}/{n}.png" for top in ("images/left", "labels/left", "right") for n in (9, 10, 11)))
    (tmp_path / "cases.csv").write_text('name,spacing_mm\nright,"0.02,0.004,0.1"\n')
    options = {"spacing": "0.01,0.003,0.03", "cases": tmp_path / "cases.csv", "stack": "always"}
    left, right = find_training_data(tmp_path, "choroid", **options)
    assert [Path(file).stem for file in left["image"] + left["label"]] == ["9", "10", "11"] * 2
    assert (left["shape"], left["spacing_mm"]) == ((20, 16, 3), (0.01, 0.003, 0.03))
    assert ("label" in right, right["spacing_mm"]) == (False, (0.02, 0.004, 0.1))
    assert len(find_training_data(tmp_path, "choroid", stack="never")) == 6
    with pytest.raises(InputError, match="may be in micrometres"):
        find_training_data(tmp_path, "choroid", spacing=(10, 3))

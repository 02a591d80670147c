import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from toy_inference import cine, cine_truth

from vessel_monai.io import read_label, read_scan
from vessel_monai.io.atomic import atomic_path
from vessel_monai.io.masks import mask_extension, write_mask

quickly = settings(max_examples=25, deadline=None, derandomize=True)


@quickly
@given(shape=st.lists(st.integers(2, 17), min_size=2, max_size=3), density=st.floats(0, 1))
def test_a_mask_reads_back_as_it_was_written(tmp_path_factory, shape, density):
    mask = (np.random.default_rng(0).random(shape) < density).astype(np.uint8)
    path = tmp_path_factory.mktemp("mask") / f"a{mask_extension(mask, {})}"
    write_mask(path, mask, {})
    np.testing.assert_array_equal(read_label(path).numpy()[0], mask)


def assert_same_place(first, second):
    for fact in ("GetSize", "GetSpacing", "GetOrigin", "GetDirection"):
        np.testing.assert_allclose(getattr(first, fact)(), getattr(second, fact)(), atol=1e-4)


@quickly
@given(
    spacing=st.tuples(*[st.floats(0.003, 2)] * 3),
    origin=st.tuples(*[st.floats(-90, 90)] * 3),
    angles=st.tuples(*[st.integers(-80, 80)] * 3),
    extension=st.sampled_from([".nii.gz", ".nrrd", ".mha"]),
)
def test_a_viewer_lays_the_mask_on_its_image(tmp_path_factory, spacing, origin, angles, extension):
    folder, image = tmp_path_factory.mktemp("placed"), sitk.GetImageFromArray(cine())
    image.SetSpacing(spacing)
    image.SetOrigin(origin)
    image.SetDirection(Rotation.from_euler("xyz", angles, degrees=True).as_matrix().ravel())
    sitk.WriteImage(image, folder / f"a{extension}")
    write_mask(folder / "mask.nii.gz", cine_truth().T, read_scan(folder / f"a{extension}").meta)
    mask = sitk.ReadImage(folder / "mask.nii.gz")
    assert_same_place(mask, image)
    np.testing.assert_array_equal(sitk.GetArrayFromImage(mask), cine_truth())


@pytest.mark.parametrize("shape", [(56, 40), (56, 40, 1), (56, 1, 40), (56, 8, 5), (56, 8, 1, 5)])
@pytest.mark.parametrize("affine", [None, np.diag([0.2, -0.3, 1, 1])])
def test_a_nifti_mask_has_its_images_shape_and_geometry_but_not_its_text(tmp_path, shape, affine):
    image = nibabel.Nifti1Image(cine()[0].reshape(shape), affine)
    image.header["descrip"] = "Zebedee Quixote"
    image.to_filename(tmp_path / "a.nii")
    scan = read_scan(tmp_path / "a.nii")
    write_mask(tmp_path / "mask.nii.gz", (scan.numpy()[0] < 140).view(np.uint8), scan.meta)
    mask = nibabel.load(tmp_path / "mask.nii.gz")
    np.testing.assert_array_equal(mask.dataobj, cine()[0].reshape(shape) < 140)
    np.testing.assert_array_equal(mask.affine, nibabel.load(tmp_path / "a.nii").affine)
    assert_same_place(sitk.ReadImage(tmp_path / "mask.nii.gz"), sitk.ReadImage(tmp_path / "a.nii"))
    assert b"Quixote" not in mask.header.binaryblock


def test_an_interrupted_write_leaves_the_former_file_and_nothing_else(tmp_path):
    (tmp_path / "a.txt").write_text("former")
    with pytest.raises(KeyboardInterrupt), atomic_path(tmp_path / "a.txt") as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["former"]

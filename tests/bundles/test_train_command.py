"""`vessel-monai train` on a hospital's export, with the shipped bundles."""

import nibabel
import numpy as np
import pytest
from dicom_files import IDENTIFIERS, OCT, oct_geometry, write_dicom
from PIL import Image

from vessel_monai.cli import main
from vessel_monai.training import BudgetedTrainer
from vessel_monai.training.publishing import read_history


def write_scan(kind, samples, path):
    sample = min((samples / "images").iterdir())
    if kind == "angio":
        write_dicom(path, np.stack([np.asarray(Image.open(sample).convert("L"))[:-64]] * 3))
    else:
        bscans = np.asarray(nibabel.load(sample).dataobj).T[:6]
        write_dicom(path, bscans, OCT, **oct_geometry(0.02 * np.arange(6), (0.0045, 0.015)))


def interrupt(trainer):
    raise KeyboardInterrupt


@pytest.mark.parametrize("kind", ["angio", "choroid"])
def test_a_stopped_run_resumes_names_the_bad_files_and_no_patient(kind, samples, tmp_path, monkeypatch, capfd, caplog):
    data, new = tmp_path / "export", tmp_path / "new"
    write_scan(kind, samples, data / "1.2.840.7")
    (data / "cut.dcm").write_bytes((data / "1.2.840.7").read_bytes()[:-5000])
    write_dicom(data / "constant.dcm", np.full((48, 64), 7, np.uint8))
    nibabel.save(nibabel.Nifti1Image(np.full((64, 48), np.nan, np.float32), np.eye(4)), data / "nan.nii")
    command = ["train", kind, str(data), "--output", str(new), "--steps", "1"]

    def everything_written():
        return b"".join(file.read_bytes() for file in new.rglob("*") if file.is_file())

    with monkeypatch.context() as patch:
        patch.setattr(BudgetedTrainer, "_stop_if_spent", interrupt)
        assert main(command) == 130
    assert not (new / "models/model.pt").exists()
    with_checkpoint, first_log = everything_written(), list(caplog.messages)
    assert main([*command, "--resume"]) == 1
    run = read_history(new)[-1]
    assert (run["images"], run["unreadable_images"]) == (1, 3)
    for name in ("cut.dcm", "constant.dcm", "nan.nii"):
        assert sum(name in line for line in first_log) == 1, name
    told = with_checkpoint + everything_written() + "".join([*capfd.readouterr(), caplog.text]).encode()
    assert [value for value in IDENTIFIERS.values() if value.encode() in told] == []

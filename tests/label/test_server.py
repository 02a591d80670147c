"""The real MONAI Label server, over HTTP. `make test-label` runs this in the server's environment."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from types import SimpleNamespace

import numpy as np
import pytest
import SimpleITK as sitk
import torch
from PIL import Image

from vessel_monai.bundles import BUNDLE_NAMES, bundle_path
from vessel_monai.cli import main
from vessel_monai.io import read_label, read_scan, strip_extension
from vessel_monai.training.publishing import read_history

pytestmark = pytest.mark.label
PATIENCE_SECONDS = 900
LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(1)
    return result


def write_cine(path, frames):
    from pydicom import Dataset, uid
    from pydicom.dataset import FileMetaDataset

    cine = Dataset()
    cine.file_meta, cine.preamble = FileMetaDataset(), bytes(128)
    cine.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    cine.SOPClassUID, cine.SOPInstanceUID, cine.Modality = uid.XRayAngiographicImageStorage, uid.generate_uid(), "XA"
    cine.PatientName, cine.PixelSpacing = "Secret^Name", [0.3, 0.2]
    cine.NumberOfFrames, cine.Rows, cine.Columns = frames.shape
    cine.SamplesPerPixel, cine.PhotometricInterpretation, cine.PixelRepresentation = 1, "MONOCHROME2", 0
    cine.BitsAllocated, cine.BitsStored, cine.HighBit = 8, 8, 7
    cine.PixelData = frames.tobytes()
    cine.save_as(path)


def first_pair(samples):
    return min((samples / "images").iterdir()), min((samples / "labels").iterdir())


@pytest.fixture(scope="module")
def studies(tmp_path_factory, generated_samples):
    folder = tmp_path_factory.mktemp("studies")
    grey = np.asarray(Image.open(first_pair(generated_samples("angio"))[0]).convert("L"))[:-64]
    Image.fromarray(grey).save(folder / "still.png")
    write_cine(folder / "cine.dcm", np.stack([np.roll(grey, 5 * frame, axis=1) for frame in range(4)]))
    shutil.copy(first_pair(generated_samples("fundus"))[0], folder / "retina.png")
    shutil.copy(max((generated_samples("choroid") / "images").glob("*.nii.gz")), folder / "volume.nii.gz")
    return folder


@pytest.fixture(scope="module")
def server(studies, tmp_path_factory):
    import httpx

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    home = tmp_path_factory.mktemp("server")
    command = [sys.executable, "-m", "vessel_monai.label_server", studies, "--port", str(port)]
    client = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=PATIENCE_SECONDS, trust_env=False)
    environment = os.environ | {"PET_LOCAL_ADDR": "127.0.0.1", "GLOO_SOCKET_IFNAME": LOOPBACK}

    def answers():
        assert process.poll() is None, (home / "output.txt").read_text()
        try:
            return client.get("/info/").is_success
        except httpx.TransportError:
            return False

    with (
        (home / "output.txt").open("w") as log,
        subprocess.Popen(command, cwd=home, env=environment, stdout=log, stderr=log) as process,
    ):
        try:
            wait_for(answers)
            yield SimpleNamespace(client=client, pid=process.pid, models=home / "label_app/model", home=home)
        finally:
            process.terminate()


def infer(server, kind, image, destination):
    """The path of the mask, and the JSON, as a viewer receives them."""
    from requests_toolbelt import MultipartDecoder

    params = {"result_extension": destination.name.removeprefix("mask"), "result_dtype": "uint8"}
    url = f"/infer/{BUNDLE_NAMES[kind]}?image={image}"
    response = server.client.post(url, data={"params": json.dumps(params)}).raise_for_status()
    result, mask = MultipartDecoder(response.content, response.headers["content-type"]).parts
    destination.write_bytes(mask.content)
    return destination, json.loads(result.content)


def train_alone(client, name, options):
    client.post(f"/train/{name}", json=options | {"multi_gpu": False}).raise_for_status()
    wait_for(lambda: "end_ts" in client.get("/train/").json())
    task = client.get("/train/").json()
    assert task["status"] == "DONE", "\n".join(task["details"])


def train_on_two(client, name, options):
    """As Label does by itself on a machine with several GPUs. Only a synchronous run takes `gpus` at its word."""
    options = options | {"force_multi_gpu": True, "gpus": "0,1"}
    client.post(f"/train/{name}?run_sync=true", json=options).raise_for_status()


def test_every_bundle_is_offered_to_this_machine_alone(server):
    import psutil

    response = server.client.get("/info/", headers={"Origin": "http://127.0.0.1:1"})
    assert "access-control-allow-origin" not in response.headers
    assert response.json()["models"].keys() == response.json()["trainers"].keys() == set(BUNDLE_NAMES.values())
    for model in response.json()["models"].values():
        assert list(model["labels"].values()) == [1]
    assert {link.laddr.ip for link in psutil.Process(server.pid).net_connections()} == {"127.0.0.1"}


@pytest.mark.parametrize(
    ("kind", "file", "extension", "measurement"),
    [
        ("angio", "still.png", ".png", "vessel_fraction"),
        ("angio", "cine.dcm", ".nrrd", "key_frame"),
        ("fundus", "retina.png", ".nrrd", "vessel_density"),
        ("choroid", "volume.nii.gz", ".nii.gz", "cvi"),
    ],
)
def test_the_server_gives_the_commands_mask_and_measurements(
    server, studies, tmp_path, kind, file, extension, measurement
):
    name = strip_extension(file)
    served, result = infer(server, kind, name, tmp_path / f"mask{extension}")
    assert main(["segment", kind, str(studies / file), "--output", str(tmp_path / "out")]) == 0
    (written,) = tmp_path.glob(f"out/{name}_mask.*")
    theirs, ours = read_label(served), read_label(written)
    assert theirs.shape == ours.shape == read_scan(studies / file).shape
    # Only the command folds the choroid network's batch norms, which can move a logit across the threshold.
    assert int((theirs != ours).sum()) <= (0.002 * int(ours.sum()) if kind == "choroid" else 0) < int(ours.sum())
    expected = json.loads((tmp_path / f"out/{name}.json").read_text())
    assert result[measurement] == pytest.approx(expected[measurement], rel=0.002)
    assert result["spacing_mm"] == expected["spacing_mm"]
    if ours.ndim == 4:
        geometries = [sitk.ReadImage(path) for path in (served, written)]
        np.testing.assert_allclose(
            *[(*i.GetSpacing(), *i.GetOrigin(), *i.GetDirection()) for i in geometries], atol=1e-6
        )
    assert "Secret" not in json.dumps(result) + (server.home / "output.txt").read_text()


@pytest.mark.parametrize(
    ("kind", "image", "processes"), [("angio", "still", 1), ("fundus", "retina", 2), ("choroid", "volume", 1)]
)
def test_submitted_labels_train_the_next_answer_and_the_former_weights_survive(
    server, tmp_path, kind, image, processes
):
    if processes > 1 and torch.cuda.device_count() == 1:
        pytest.skip("two processes need two GPUs, or none")
    client, name = server.client, BUNDLE_NAMES[kind]
    before = sitk.ReadImage(infer(server, kind, image, tmp_path / "mask.nrrd")[0])
    wider = sitk.BinaryDilate(before, [3, 3, 0][: before.GetDimension()])
    sitk.WriteImage(wider, tmp_path / "label.nrrd")
    with (tmp_path / "label.nrrd").open("rb") as label:
        client.put(f"/datastore/label?image={image}&tag=final", files={"label": label}).raise_for_status()
    try:
        # Slicer sends back the options that the server offers.
        offered = client.get("/info/").json()["trainers"][name]["config"]
        options = {key: value[0] if isinstance(value, list) else value for key, value in offered.items()}
        (train_alone if processes == 1 else train_on_two)(client, name, options | {"max_epochs": 3})
    finally:
        client.delete(f"/datastore/label?id={image}&tag=final").raise_for_status()
    after = sitk.ReadImage(infer(server, kind, image, tmp_path / "mask.nrrd")[0])
    label, first, second = (sitk.GetArrayFromImage(mask) > 0 for mask in (wider, before, after))
    assert dice(second, label) > dice(first, label) + 0.01
    (former,) = (server.models / name).glob("previous/*/models/model.pt")
    assert former.read_bytes() == (bundle_path(kind) / "models/model.pt").read_bytes()
    *inherited, last = read_history(server.models / name)
    assert (inherited, last["labelled_images"], last["processes"]) == (read_history(bundle_path(kind)), 1, processes)


def dice(first, second):
    return 2 * np.sum(first & second) / (first.sum() + second.sum())

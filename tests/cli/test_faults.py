import errno
import gc
import os
import subprocess
import sys
import tempfile
import weakref
from pathlib import Path

import numpy as np
import pytest
import torch
from toy_inference import FrameInferer, angiogram, load, make_bundle, save, vessel_truth

from vessel_monai.io import saving


def test_each_bad_file_gets_one_line_and_the_others_finish(run):
    for name in "az":
        save(f"in/{name}.png", angiogram())
    Path("in/cut.png").write_bytes(Path("in/a.png").read_bytes()[:900])
    Path("in/empty.png").touch()
    Path("in/gone.png").symlink_to("nowhere.png")
    save("in/flat.png", 0 * angiogram())
    save("in/nan.tif", np.where(vessel_truth(), np.float32("nan"), np.float32(1)))
    save("in/tiny.png", angiogram()[:9, :9])
    status, lines = run("segment angio in -o out")
    assert status == 1
    causes = {"cut.png": "truncated", "empty.png": "empty", "flat.png": "blank", "gone.png": "No such file"}
    causes |= {"nan.tif": "NaN", "tiny.png": "too small"}
    for line, (name, cause) in zip(lines[:-2], causes.items(), strict=True):
        assert line.startswith(f"in/{name}: ")
        assert cause in line.partition(": ")[2]
    assert lines[-1] == "vessel-monai: 6 of 8 cases failed"
    assert sorted(path.name for path in Path("out").glob("*_mask.png")) == ["a_mask.png", "z_mask.png"]
    assert Path("out/summary.csv").read_text(encoding="utf-8-sig").count(",failed,") == 6


def test_a_full_disk_leaves_the_former_results_whole(run, monkeypatch):
    def fill_the_disk(path, picture):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    save("in/a.png", angiogram())
    run("segment angio in -o out")
    former = {path: path.read_bytes() for path in Path("out").rglob("a[._]*")}
    save("in/a.png", angiogram(4))
    with monkeypatch.context() as patch:
        patch.setattr(saving, "write_png", fill_the_disk)
        status, lines = run("segment angio in -o out")
    assert (status, lines[0]) == (1, "in/a.png: No space left on device: out/a_overlay.png")
    assert {path: path.read_bytes() for path in former} == former
    assert not list(Path("out").rglob(".partial*"))
    assert run("segment angio in -o out")[0] == 0
    np.testing.assert_array_equal(load("out/a_mask.png"), 255 * vessel_truth(4))


def test_a_read_only_output_is_refused_before_any_work(run, monkeypatch):
    def refuse(dir):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    save("a.png", angiogram())
    monkeypatch.setattr(tempfile, "TemporaryFile", refuse)  # permissions would not stop a test run as root
    line = "vessel-monai: out: results cannot be written there (Read-only file system)"
    assert run("segment angio a.png -o out") == (2, [line])


def test_an_interrupted_run_goes_on_where_it_stopped(run, monkeypatch):
    predict, calls = FrameInferer.__call__, iter(range(9))

    def interrupt_the_third(*arguments):
        if next(calls) == 2:
            raise KeyboardInterrupt
        return predict(*arguments)

    for name in "abcd":
        save(f"in/{name}.png", angiogram())
    monkeypatch.setattr(FrameInferer, "__call__", interrupt_the_third)
    assert run("segment angio in -o out")[0] == 130
    assert run("segment angio in -o out")[1][-1].startswith("2 done, 2 skipped")


def test_only_a_few_cases_are_in_memory_at_once(run, monkeypatch):
    predict, masks, alive = FrameInferer.__call__, [], []

    def watched(*arguments):
        mask = predict(*arguments)
        masks.append(weakref.ref(mask.untyped_storage()))
        alive.append(sum(reference() is not None for reference in masks))
        return mask

    for name in "abcdefghijkl":
        save(f"in/{name}.png", angiogram())
    monkeypatch.setattr(FrameInferer, "__call__", watched)
    gc.disable()  # a volume must not wait for the collector
    try:
        assert run("segment angio in -o out")[0] == 0
    finally:
        gc.enable()
    assert 2 <= max(alive) <= 3


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: torch.save({"model": torch.load(path)}, path),
        lambda path: path.write_bytes(path.read_bytes()[:99]),
        Path.unlink,
    ],
)
def test_weights_that_do_not_fit_are_an_error(run, spoil):
    save("a.png", angiogram())
    spoil(make_bundle(Path("spoilt")) / "models/model.pt")
    status, (line,) = run("segment angio a.png -o out --bundle spoilt")
    assert status == 1
    assert "model.pt" in line


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("segment angio nowhere -o out", "nowhere: there is no such file or folder"),
        ("segment angio empty -o out", "empty: the folder is empty"),
        ("segment angio in -o in/a.png", "results cannot be written there"),
        ("segment angio in -o out --spacing 0.2", "two or three positive numbers"),
        ("segment angio in -o out --set treshold=0.3", "did you mean threshold?"),
        ("segment angio in -o out --set threshold=0,3", "takes a value such as 0.5"),
        ("segment angio in -o out --device gpu", "the device 'gpu' is not available"),
        ("segment angio in -o out --bundle in", "in is not a bundle"),
        ("segment angio in -o out --cases none.csv", "none.csv: there is no such"),
        ("segment fundus in -o out --bundle toy", "toy is a bundle for angio, not for fundus"),
        ("train angio nowhere -o new", "nowhere: there is no such"),
        ("evaluate in nowhere", "nowhere: there is no such"),
        ("copy angio in", "in already exists"),
    ],
)
def test_a_wrong_call_gets_one_line_and_status_2(run, line, message):
    save("in/a.png", angiogram())
    Path("empty").mkdir()
    make_bundle(Path("toy"))
    status, (printed,) = run(line)
    assert status == 2
    assert message in printed
    assert not Path("out").exists()


@pytest.mark.parametrize(
    "line", ["--help", "segment angio nowhere -o out", "segment angio . -o out --spacing 9", "sgment"]
)
def test_help_and_a_wrong_call_import_nothing_heavy(line):
    command = [sys.executable, "-X", "importtime", "-m", "vessel_monai.cli", *line.split()]
    finished = subprocess.run(command, capture_output=True, text=True)
    imported = {entry.rpartition("|")[2].strip() for entry in finished.stderr.splitlines()}
    assert finished.returncode == (0 if line == "--help" else 2)
    assert "vessel_monai.cli.commands" in imported
    assert not imported & {"torch", "numpy"}

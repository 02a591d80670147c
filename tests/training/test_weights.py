import zipfile
from pathlib import Path

import pytest
import torch
from toy_training import network

from vessel_monai.errors import InputError
from vessel_monai.weights import flat_weights, load_weights


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda state: {"model": state}, "does not fit"),
        (lambda state: network(width=5).state_dict(), "does not fit.*size mismatch"),
        (lambda state: {name: state[name] for name in list(state)[1:]}, "does not fit.*Missing"),
        (lambda state: list(state.values()), "does not fit"),
        (lambda state: state | {"0.bias": state["0.bias"] * torch.nan}, "NaN"),
        (lambda state: state | {"origin": Path("a")}, "more than tensors"),
    ],
)
def test_weights_that_do_not_fit_exactly_are_refused(tmp_path, spoil, message):
    torch.save(spoil(network().state_dict()), tmp_path / "model.pt")
    with pytest.raises(InputError, match=message):
        load_weights(network(), tmp_path / "model.pt")


@pytest.mark.parametrize("kept", [0, 3, 500, -10])
def test_a_cut_file_is_named(tmp_path, kept):
    file = tmp_path / "model.pt"
    torch.save(network().state_dict(), file)
    file.write_bytes(file.read_bytes()[:kept])
    with pytest.raises(InputError, match=r"model\.pt is damaged"):
        load_weights(network(), file)


def test_weights_saved_on_a_gpu_load_on_a_cpu(tmp_path):
    source = network()
    torch.save(source.state_dict(), tmp_path / "cpu.pt")
    with zipfile.ZipFile(tmp_path / "cpu.pt") as cpu, zipfile.ZipFile(tmp_path / "cuda.pt", "w") as cuda:
        for name in cpu.namelist():
            cuda.writestr(name, cpu.read(name).replace(b"\x03\x00\x00\x00cpu", b"\x06\x00\x00\x00cuda:7"))
    assert b"cuda:7" in (tmp_path / "cuda.pt").read_bytes()
    torch.testing.assert_close(load_weights(network(), tmp_path / "cuda.pt").state_dict(), source.state_dict())


def test_halving_spares_what_would_overflow():
    source = network()
    source[3].weight.data.fill_(1e6)
    types = {name: tensor.dtype for name, tensor in flat_weights(source, half=True).items()}
    assert [types[name] for name in ("0.weight", "1.running_var", "3.weight")] == [torch.half, torch.float, torch.float]

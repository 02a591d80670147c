import json

import numpy as np
import pytest
import torch
from ignite.engine import Events
from monai.bundle import ConfigParser
from PIL import Image
from scipy.ndimage import find_objects, label

from darl_monai.modalities import Angiography
from darl_monai.networks.darl import DarlNetwork
from darl_monai.networks.segmenter import VesselSegmenter
from darl_monai.training import AdversarialLearning, DarlSamples, Teaching
from darl_monai.training.echoes import LAG, Echoes
from darl_monai.training.pseudo_labels import pseudo_label, spans_at_least
from vessel_monai.bundles import bundle_path, copy_bundle
from vessel_monai.errors import UsageError
from vessel_monai.networks import ShuffleUNet
from vessel_monai.training import find_training_data

DARL_LOSSES = {
    "diffusion",
    "cycle",
    "mask_adversarial",
    "image_adversarial",
    "mask_discriminator",
    "image_discriminator",
}


@pytest.fixture(autouse=True)
def few_drawn_layers(monkeypatch):
    monkeypatch.setattr("darl_monai.synthesis.angiograms.LAYER_COUNT", 2)


@pytest.fixture
def configure(tmp_path, make_run, write_frames):
    def parse(*overlays, frames=14, **settings):
        write_frames(tmp_path / "data", make_run(6)[-frames:])
        root = tmp_path / "bundle"
        copy_bundle("angio", root)
        parser = ConfigParser()
        parser.read_config([root / "configs" / name for name in ("train.json", *overlays)])
        parser.update({"bundle_root": str(root), "dataset_dir": str(tmp_path / "data"), "device": "cpu", **settings})
        return parser

    return parse


def logged_losses(parser):
    (log,) = parser.get_parsed_content("training_run").folder.glob("*_losses.jsonl")
    return [json.loads(line) for line in log.read_text().splitlines()]


def count(network):
    return sum(parameter.numel() for parameter in network.parameters())


@pytest.mark.parametrize("frames", [14, 1], ids=["with backgrounds", "without"])
def test_the_default_recipe_logs_every_loss_and_changes_every_network(configure, frames):
    parser = configure(
        frames=frames, steps=2, **{"teaching#apprenticeship": 0, "train#dataset#size": 96, "train#dataset#margin": 16}
    )
    run = parser.get_parsed_content("training_run")
    # The mask discriminator starts afresh, so differing from the shipped one does not show that it learnt.
    judge, fresh = run.networks["discriminators"]["mask"], []
    run.stages["darl"].add_event_handler(Events.STARTED, lambda: fresh.extend(map(torch.clone, judge.parameters())))
    run.run()
    assert not all(torch.equal(*pair) for pair in zip(fresh, judge.parameters(), strict=True))
    assert logged_losses(parser)[0]["losses"].keys() >= {*DARL_LOSSES, "synthetic", "real", "shape"}
    for file, parts in {
        "models/model.pt": ["unet"],
        "training_state/darl.pt": ["diffusion", "gain_and_shift", "without_layout"],
        "training_state/discriminators.pt": ["mask", "image"],
    }.items():
        before, after = (torch.load(root / file) for root in (bundle_path("angio"), run.bundle))
        for part in parts:
            assert any(not torch.equal(before[name], after[name]) for name in before if part in name), part


def test_the_papers_recipe_has_its_sizes_and_takes_a_step(configure):
    parser = configure("paper.json", steps=1, **{"train#dataset#size": 64})
    darl = parser.get_parsed_content("network_def")
    assert (round(count(darl.diffusion) / 1e6, 1), round(count(darl.generator) / 1e6, 1)) == (27.4, 7.9)
    trainer = parser.get_parsed_content("train#trainer")
    assert trainer.networks["model"] is darl
    before = darl.generator.head.weight.detach().clone()
    trainer.budget = parser.get_parsed_content("training_run").budgets["darl"]
    trainer.run()
    assert trainer.take_mean_losses().keys() == DARL_LOSSES
    # Adam's first step moves each weight by the learning rate.
    assert (darl.generator.head.weight - before).abs().median().item() == pytest.approx(5e-6, rel=0.01)


def test_a_mistyped_loss_is_named(configure):
    with pytest.raises(RuntimeError) as raised:
        configure(loss_weights={"cycel": 1}).get_parsed_content("adversarial")
    assert "there is no loss 'cycel'" in str(raised.value.__cause__)


def test_a_label_stays_on_its_vessel_through_every_random_view(tmp_path, monkeypatch):
    monkeypatch.setattr("darl_monai.modalities.angiography._SOFTENED_SHARE", 0)
    rows, columns = np.indices((150, 210))
    vessel = (abs(rows - 0.3 * columns - 35) < 5) | (abs(columns - 120) < 4)
    for folder, picture in {"images": 200 - 150 * vessel, "labels": 255 * vessel}.items():
        (tmp_path / folder).mkdir()
        Image.fromarray(picture.astype(np.uint8)).save(tmp_path / folder / "a.png")
    samples = DarlSamples(find_training_data(tmp_path), Angiography(160), size=96, margin=16)
    for sample in (samples[index] for index in range(12)):
        drawn = (255 - sample["context"][:, 16:-16, 16:-16]) / 0.75
        assert sample["known"] == 255 and np.count_nonzero(sample["label"]) > 100
        np.testing.assert_allclose(drawn, sample["label"], atol=5)


@pytest.mark.parametrize(("recorded_share", "counts"), [(0, [0]), (0.4, range(4, 13)), (1, range(13, 25))])
def test_some_labelled_views_are_as_recorded(tmp_path, recorded_share, counts):
    rows, columns = np.indices((200, 240))
    for folder, picture in {"images": 20 + 0.8 * rows + 0.25 * columns, "labels": 255 * (rows < 60)}.items():
        (tmp_path / folder).mkdir()
        Image.fromarray(picture.astype(np.uint8)).save(tmp_path / folder / "a.png")
    samples = DarlSamples(find_training_data(tmp_path), Angiography(240), 0, 64, 16, recorded_share=recorded_share)
    views = [samples[index]["real"][0].astype(int) for index in range(24)]
    # A view that reaches beyond the frame has a kink there.
    still_a_ramp = [
        abs(np.diff(view, 2)).max() <= 3 and abs(np.diff(view[::8], 2, axis=0)).max() <= 3 for view in views
    ]
    assert sum(still_a_ramp) in counts


def numbered(step):
    picture = step * 10 + torch.arange(4.0).view(1, 1, 2, 2)
    return {"composite": picture, "real": picture}


def test_a_sample_comes_once_in_each_orientation():
    echoes = Echoes(8, remake=None)
    batches = [echoes(step, numbered(step)) for step in range(9 * LAG)]
    seen = {name: torch.cat([batch[name] for batch in batches]).flatten(1) for name in ("composite", "real")}
    of_one_step = {name: views[views.amin(1) == 10 * LAG] - 10 * LAG for name, views in seen.items()}
    square = np.arange(4).reshape(2, 2)
    orientations = {tuple(np.rot90(side, turns).flat) for side in (square, square.T) for turns in range(4)}
    assert {tuple(view) for view in of_one_step["composite"].tolist()} == orientations
    assert torch.equal(seen["real"], seen["composite"])
    assert batches[-1]["composite"].amin((1, 2, 3)).tolist() == [10 * (9 * LAG - 1 - LAG * n) for n in range(8)]


def test_a_resumed_run_makes_the_samples_that_it_must_repeat():
    unbroken, resumed = Echoes(3, remake=None), Echoes(3, remake=numbered)
    for step in range(5 * LAG):
        expected = unbroken(step, numbered(step))
        if step >= 30:
            assert torch.equal(resumed(step, numbered(step))["composite"], expected["composite"])


@pytest.mark.parametrize("seed", range(5))
def test_spans_agree_with_the_boxes_of_connected_pieces(seed):
    mask = np.random.default_rng(seed).random((17, 26)) < 0.25
    pieces, _ = label(mask, np.ones((3, 3)))
    long_enough = [max(side.stop - side.start for side in box) >= 5 for box in find_objects(pieces)]
    expected = np.array([False, *long_enough])[pieces]
    np.testing.assert_array_equal(spans_at_least(torch.from_numpy(mask)[None, None], 5)[0, 0], expected)


def test_a_pseudo_label_keeps_the_tree_and_drops_the_speck():
    logits = torch.full((1, 1, 64, 160), -9.0)
    logits[..., 10:14, 20:150] = logits[..., 44:52, 30:50] = 9
    target = pseudo_label(logits, threshold=0.6, shortest_tree=64)[0, 0]
    assert target[10:14, 20:150].min() > 0.99
    assert target[20:].max() < 0.01


@pytest.mark.parametrize("seed", range(3))
def test_the_mask_discriminator_presses_on_a_sites_stripes_and_asks_for_no_new_mark(seed):
    torch.manual_seed(seed)
    rows, columns = torch.meshgrid(torch.arange(96), torch.arange(128), indexing="ij")
    stripes = (columns % 16 < 4)[None, None]
    adversarial = AdversarialLearning(DarlNetwork(8, (1, 1), 1, (), 8, 8), 8, learning_rate=0.003)

    def update(name, loss):
        adversarial.optimizers[name].zero_grad()
        loss.backward()
        adversarial.optimizers[name].step()

    def draw_vessel():
        return (abs(rows - torch.randn(()) / 3 * (columns - 64) - torch.randint(20, 76, ())) < 4)[None, None]

    on_stripes = on_vessel = 0
    for _ in range(60):
        vessel = draw_vessel()
        logits = torch.where(vessel | stripes, 3.0, -3).requires_grad_()
        adversarial.judge(torch.where(draw_vessel(), 3.0, -3), logits, update).backward()
        assert logits.grad.min() >= 0
        on_stripes += logits.grad[stripes & ~vessel].mean()
        on_vessel += logits.grad[vessel & ~stripes].mean()
    assert on_stripes > on_vessel
    plain = torch.where(draw_vessel(), 3.0, -3).requires_grad_()
    # Its least-squares verdict is 0 for a mask like the synthetic ones, and 1 for one unlike them.
    assert adversarial.judge(plain, plain, lambda *_: None) < 0.2
    assert adversarial.judge(plain, logits, lambda *_: None) > 0.7


@pytest.mark.parametrize(
    ("settings", "judged"),
    [({}, [0, 1]), ({"from_scratch": True, "apprenticeship": 1}, [1, 2]), ({"shape_weight": 0}, [])],
    ids=["adapting", "after an apprenticeship", "switched off"],
)
def test_only_a_runs_first_steps_on_real_pictures_are_judged(configure, settings, judged):
    parser = configure(frames=1, steps=4, shape_steps=2, view_size=64, view_margin=16, **settings)
    trainer, losses = parser.get_parsed_content("train#trainer"), []
    trainer.add_event_handler(Events.ITERATION_COMPLETED, lambda: losses.append(trainer.state.output))
    parser.get_parsed_content("training_run").run()
    assert [step for step in range(4) if "shape" in losses[step]] == judged


@pytest.mark.parametrize(
    ("name", "value"), [("shape_weight", -1), ("shape_weight", "off"), ("shape_steps", 0.5), ("encoder_share", 4)]
)
def test_a_wrong_setting_of_the_teaching_is_named(name, value):
    with pytest.raises(UsageError, match=f"{name} is {value!r}"):
        Teaching(ShuffleUNet(widths=(8, 8)), **{name: value})


def test_the_verdict_never_reaches_a_labelled_picture():
    teaching = Teaching(ShuffleUNet(widths=(8, 8)), shortest_tree=16, shape_weight=0.5)
    torch.nn.init.constant_(teaching.segmenter.head[0].bias, 3)
    teaching.start(has_labels=True, has_unlabelled=False)
    assert teaching.judged_steps == 0
    teaching.start(has_labels=True)
    for known in (0, 1):
        batch = plain_batch() | {"known": torch.full((1, 1, 1, 1), float(known))}
        verdict = teaching.step(batch, {}, lambda *_: None, False, lambda _, on_real, __: on_real.sum())["shape"]
        (gradient,) = torch.autograd.grad(verdict, teaching.student.head[0].bias)
        assert gradient.sum() == (0 if known else 64 * 64)


def test_the_encoders_kernels_take_their_share_of_a_step():
    teaching = Teaching(VesselSegmenter((8, 8)), encoder_share=0.25)
    before = {name: tensor.detach().clone() for name, tensor in teaching.student.named_parameters()}

    def add_one(*_):
        for tensor in teaching.student.parameters():
            tensor.detach().add_(1)

    teaching.step(plain_batch(), {}, add_one, apprentice=True)
    moved = {name: (tensor - before[name]).mean().item() for name, tensor in teaching.student.named_parameters()}
    expected = {"down.0.0.0.weight": 0.25, "down.1.1.body.0.weight": 0.25, "down.0.0.1.bias": 1, "head.0.weight": 1}
    assert {name: moved[f"unet.{name}"] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("labelled", "from_scratch", "held"), [(True, False, True), (True, True, False), (False, False, False)]
)
def test_only_a_trained_encoder_is_held_back_and_only_from_labels(configure, tmp_path, labelled, from_scratch, held):
    picture = np.add.outer(np.arange(90), np.arange(120)).astype(np.uint8)
    for folder in ["images", "labels"][: 1 + labelled]:
        (tmp_path / "site" / folder).mkdir(parents=True)
        Image.fromarray(picture if folder == "images" else picture < 30).save(tmp_path / "site" / folder / "a.png")
    parser = configure(dataset_dir=str(tmp_path / "site"), from_scratch=from_scratch)
    assert (parser.get_parsed_content("teaching").encoder_share < 1) == held


def plain_batch():
    names = ("composite", "mask", "decoys", "context", "real", "in_field", "known", "label")
    return dict.fromkeys(names, torch.ones(1, 1, 64, 64))


@pytest.mark.parametrize(("has_labels", "logit"), [(False, 0), (True, 1.2)])
def test_a_labels_edge_is_learnt_above_the_threshold(has_labels, logit):
    network = ShuffleUNet(widths=(8, 8))
    torch.nn.init.zeros_(network.head[0].weight)
    torch.nn.init.constant_(network.head[0].bias, logit)
    teaching = Teaching(network)
    teaching.start(has_labels)
    losses = teaching.step(plain_batch(), {}, lambda *_: None, apprentice=False)
    # An even chance on each of 4,096 vessel pixels: twice its cross-entropy, and 1 less its smoothed Dice.
    assert losses["real"].item() == pytest.approx(2 * np.log(2) + 1 - (4096 + 200) / (6144 + 200), abs=1e-4)

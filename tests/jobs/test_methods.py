"""Every method, at a tiny size, through the commands."""

import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import tomli_w
import torch
from safetensors.torch import load_file

import unest
from tests.made import TINY, person
from unest.jobs.train.config import resolve
from unest.networks.inference import translate_slices
from unest.training.checkpoint import read_progress
from unest.training.methods import BUILT_IN

EXAMPLE = Path(__file__).parents[2] / "examples" / "small_cnn.py"


def train(cohort, out, method, **options):
    options = {"steps": 2, "masks": "fast", "config": TINY[method], **options}
    sets = (cohort / "mr", cohort / "ct")
    return unest.train(*sets, source_modality="mr", target_modality="ct", out=out, method=method, **options)


def generator_weights(run):
    tensors = load_file(run / "checkpoint.safetensors")
    return torch.cat([v.flatten() for name, v in sorted(tensors.items()) if name.startswith("networks.gen")])


@pytest.mark.parametrize("method", BUILT_IN)
def test_a_method_trains_saves_and_translates_any_size(cli, training, tmp_path, method):
    (tmp_path / "tiny.toml").write_text(tomli_w.dumps(TINY[method]))
    options = ("--config", tmp_path / "tiny.toml", "--method", method, "--masks", "fast")
    steps = 6 if method == "unest" else 4  # it takes its losses in turn
    assert cli(*training, *options, "--steps", steps, "--out", tmp_path / "run").code == 0
    (row,) = read_progress(tmp_path / "run/checkpoint.safetensors").curves
    used = [term.name for term in BUILT_IN[method].terms if term.weight and term.name != "anchor"]
    assert all(0 < row[name] < 10 for name in used)

    model = unest.load(tmp_path / "run")
    assert model.description.method == method
    for scan, reverse in ((person(9).mr, False), (person(9, "chest", spacing=(5, 5, 50)).ct, True)):
        made = model.translate(scan, reverse=reverse, force=True)
        assert made.voxels.shape == scan.voxels.shape
        assert made.voxels.std() > 0
    assert translate_slices(model.generators[0], np.zeros((1, 3, 131), np.float32)).shape == (1, 3, 131)


@pytest.mark.parametrize(
    ("method", "millions"), [("paper", 40.0), ("cyclegan", 11.4), ("unetr", 87.3), ("swin-unetr", 6.3)]
)
def test_default_sizes_are_the_published_ones(method, millions):
    with torch.device("meta"):
        network = resolve({"method": method}).generator.build()
    assert sum(weight.numel() for weight in network.parameters()) / 1e6 == pytest.approx(millions, abs=0.06)


def test_the_paper_has_its_settings_and_none_of_ours():
    settings, method = resolve({"method": "paper"}), BUILT_IN["paper"]
    assert (settings.learning_rate, settings.batch, settings.crop) == (1e-4, 16, 224)
    assert (settings.sampling, settings.precision) == ("matched slices", "float32")
    assert {term.name: term.weight for term in method.terms} == {
        "adversarial": 1,
        "cycle": 10,
        "identity": 5,
        "mask": 1,
    }
    assert not (method.chooses or method.averaging or method.ramp_steps)
    assert [name for name in BUILT_IN if resolve({"method": name}).masks == "sam"] == ["paper"]


def test_the_papers_discriminator_sees_70_by_70():
    layers = resolve({"method": "paper"}).discriminator.build()
    convolutions = torch.nn.Sequential(*(layer for layer in layers if isinstance(layer, torch.nn.Conv2d)))
    image = torch.zeros(1, 1, 128, 128, requires_grad=True)
    convolutions(image)[0, 0, 7, 7].backward()
    assert (image.grad != 0).sum() == 70 * 70


def test_a_cyclegan_learns_to_close_its_cycle(cohort, tmp_path):
    config, errors = {**TINY["cyclegan"], "learning_rate": 2e-3}, []
    for steps in (2, 30, 40):
        train(cohort, tmp_path, "cyclegan", steps=steps, config=config)
        errors.append(read_progress(tmp_path / "checkpoint.safetensors").curves[-1]["cycle"])
    assert errors[-1] < 0.5 * errors[0]


def test_a_stopped_run_resumes_bit_for_bit_with_its_pool(cohort, tmp_path):
    def stop(stage, share):
        if stage.startswith("training") and share > 0.8:
            signal.raise_signal(signal.SIGINT)

    config = {**TINY["paper"], "batch": 8, "at_once": 8}
    train(cohort, tmp_path / "whole", "paper", steps=12, config=config)
    with pytest.raises(KeyboardInterrupt):
        train(cohort, tmp_path / "stopped", "paper", steps=12, config=config, on_progress=stop)
    assert load_file(tmp_path / "stopped/checkpoint.safetensors")["networks.pools.0.filled"] == 50
    assert read_progress(tmp_path / "stopped/checkpoint.safetensors").step < 12
    train(cohort, tmp_path / "stopped", "paper", steps=12, config=config)
    assert generator_weights(tmp_path / "stopped").equal(generator_weights(tmp_path / "whole"))


def test_a_batch_in_several_passes_makes_the_same_update(cohort, tmp_path):
    def trained(name, **config):
        train(cohort, tmp_path / name, "maskgan", config={**TINY["maskgan"], "batch": 4, **config})
        losses = read_progress(tmp_path / name / "checkpoint.safetensors").curves[0]
        return losses, generator_weights(tmp_path / name)

    whole, parts = trained("whole", at_once=4), trained("parts", at_once=3)
    for name in ("adversarial", "cycle", "mask", "shape"):
        assert parts[0][name] == pytest.approx(whole[0][name], rel=1e-3)
    moved = (whole[1] - trained("unmoved", learning_rate=1e-12)[1]).abs()
    # Adam blows up the rounding of a gradient that is nearly 0, as that of a bias before a normalisation is.
    assert (parts[1] - whole[1]).abs().quantile(0.9) < 0.01 * moved.median()


def test_an_epoch_draws_as_many_slices_as_the_larger_side_has(cohort, tmp_path):
    config = {**TINY["cyclegan"], "batch": 20, "at_once": 20, "held_out": 0}
    train(cohort, tmp_path, "cyclegan", steps=None, epochs=2, config=config)
    slices = sum(person(seed).mask.any((0, 1)).sum() for seed in range(4))
    assert read_progress(tmp_path / "checkpoint.safetensors").step == pytest.approx(2 * slices / 20, abs=1)
    assert "epochs = 2" in (tmp_path / "config.toml").read_text()


@pytest.mark.parametrize("method", ["paper", "maskgan"])
def test_other_generators_export_to_onnx(cohort, tmp_path, method):
    model = train(cohort, tmp_path, method)
    session = onnxruntime.InferenceSession(unest.export(tmp_path, out=tmp_path / "model.onnx", force=True))
    slices = np.random.default_rng(0).uniform(-1, 1, (2, 21, 75)).astype(np.float32)
    theirs = session.run(None, {"slices": slices})[0]
    np.testing.assert_allclose(theirs, translate_slices(model.generators[0], slices), atol=2e-3)


def test_swin_unetr_is_not_exported(cohort, tmp_path):
    train(cohort, tmp_path, "swin-unetr", steps=1)
    with pytest.raises(unest.ModelError, match="one size"):
        unest.export(tmp_path, out=tmp_path / "model.onnx", force=True)


@pytest.mark.parametrize(
    ("module", "options", "extra"),
    [("monai.networks", ["--method", "unetr"], "baselines"), ("transformers", ["--masks", "sam"], "sam")],
)
def test_a_missing_extra_names_its_install_command(
    cli, cohort, tmp_path, monkeypatch, module, options, extra
):
    monkeypatch.setitem(sys.modules, module, None)
    outcome = cli("train", cohort / "mr", cohort / "ct", "--out", tmp_path / "run", *options)
    assert outcome.code == 1
    assert f'pip install "unest[{extra}]"' in outcome.err
    assert not (tmp_path / "run").exists()


def test_a_users_own_generator_plugs_in_and_its_model_runs_nothing_by_itself(cli, cohort, tmp_path):
    def with_plugin(*arguments):
        command = [sys.executable, "-m", "unest", "--plugin", EXAMPLE, *arguments]
        return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True).stdout

    (tmp_path / "c.toml").write_text("crop = 32\nbatch = 2\ncontrast_steps = 5\n[generator]\nwidth = 4")
    for name in ("mr", "ct"):
        getattr(person(9), name).write(tmp_path / f"{name}.nii")
    table = with_plugin(
        *("compare", cohort / "mr", cohort / "ct", "--from", "mr", "--to", "ct", "--out", tmp_path / "out"),
        *("--test", tmp_path / "mr.nii", tmp_path / "ct.nii", "--methods", "small-cnn,smooth-cyclegan"),
        *("--config", tmp_path / "c.toml", "--steps", 4),
    )
    assert "smooth-cyclegan" in table
    run = tmp_path / "out/runs/small-cnn/seed-0"
    assert load_file(run / "model.safetensors")["forward.layers.1.running_mean"].any()
    translate = ("translate", run, tmp_path / "mr.nii", "--out", tmp_path / "made.nii", "--force")
    assert "--plugin" in cli(*translate).err
    with_plugin(*translate)
    assert unest.read(tmp_path / "made.nii").voxels.std() > 0

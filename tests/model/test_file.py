import json
import pickle
import shutil
import subprocess
import sys
import tomllib

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import unest
from tests.made import FORMAT_1, FORMAT_2, FORMAT_2_PAPER, FORMAT_3, FORMAT_4, HEAD_MODEL
from unest import ModelError
from unest.model.description import FORMAT


@pytest.mark.parametrize(
    ("source", "expected", "reverse"), [("mr", "synthetic-ct", False), ("ct", "synthetic-mr", True)]
)
def test_a_model_of_format_1_still_gives_its_output(tmp_path, source, expected, reverse):
    model = unest.load(shutil.copy(HEAD_MODEL, tmp_path / "alone.safetensors"), device="cpu")
    output = model.translate(unest.read(FORMAT_1 / f"{source}.nii.gz"), reverse=reverse)
    np.testing.assert_allclose(output.voxels, unest.read(FORMAT_1 / f"{expected}.nii.gz").voxels, atol=1)


@pytest.mark.parametrize(
    ("source", "expected", "reverse"), [("mr", "synthetic-ct", False), ("ct", "synthetic-mr", True)]
)
@pytest.mark.parametrize(
    "released", [FORMAT_2, FORMAT_2_PAPER, FORMAT_3, FORMAT_4], ids=lambda folder: folder.name
)
def test_a_model_of_a_later_format_still_gives_its_output(released, source, expected, reverse):
    model = unest.load(released / "run", device="cpu")
    output = model.translate(FORMAT_1 / f"{source}.nii.gz", reverse=reverse, force=True)
    np.testing.assert_allclose(output.voxels, unest.read(released / f"{expected}.nii.gz").voxels, atol=1)


@pytest.mark.parametrize(
    "released", [FORMAT_1, FORMAT_2, FORMAT_2_PAPER, FORMAT_3, FORMAT_4], ids=lambda folder: folder.name
)
def test_a_released_run_folder_still_goes_on(tmp_path, released):
    run = shutil.copytree(released / "run", tmp_path / "run")
    sets = (FORMAT_1 / "mr.nii.gz", FORMAT_1 / "ct.nii.gz")
    unest.train(
        *sets, source_modality="mr", target_modality="ct", out=run, config=run / "config.toml", steps=14
    )
    steps = [line.split(",")[0] for line in (run / "curves.csv").read_text(encoding="utf-8").splitlines()[1:]]
    assert steps == ["12", "14"]
    assert (run / "model.safetensors").stat().st_mode == (run / "curves.csv").stat().st_mode


@pytest.mark.parametrize(
    "released", [FORMAT_2, FORMAT_2_PAPER, FORMAT_3, FORMAT_4], ids=lambda folder: folder.name
)
def test_a_run_keeps_the_defaults_that_it_began_with(tmp_path, released):
    run = shutil.copytree(released / "run", tmp_path / "run")
    stored = tomllib.loads((run / "config.toml").read_text())
    config = tomllib.loads((run / "config.toml").read_text())
    del config["sampling"]
    config["generator"].pop("stem", None)
    sets = (FORMAT_1 / "mr.nii.gz", FORMAT_1 / "ct.nii.gz")
    unest.train(*sets, source_modality="mr", target_modality="ct", out=run, config=config, steps=13)
    now = tomllib.loads((run / "config.toml").read_text())
    assert (now["steps"], now["sampling"]) == (13, stored["sampling"])
    assert now["generator"].items() >= stored["generator"].items()


def test_a_released_run_goes_on_without_its_removed_losses_and_with_its_own_network(tmp_path):
    run = shutil.copytree(FORMAT_1 / "run", tmp_path / "run")
    (run / "config.toml").write_text(
        (run / "config.toml").read_text().replace("[weights]", "[weights]\noutline = 2")
    )
    sets = (FORMAT_1 / "mr.nii.gz", FORMAT_1 / "ct.nii.gz")
    model = unest.train(
        *sets,
        source_modality="mr",
        target_modality="ct",
        out=run,
        steps=14,
        config={"discriminator": {"width": 4}},
    )
    assert (model.description.generator.channels, model.description.generator.context_mm) == ((16,), ())
    assert tomllib.loads((run / "config.toml").read_text())["warm_start"] == 0.5


def test_translating_does_not_import_the_trainer():
    code = "import sys, unest; unest.load(sys.argv[1]).translate(sys.argv[2]); print(*sys.modules)"
    modules = subprocess.check_output(
        [sys.executable, "-c", code, HEAD_MODEL, FORMAT_1 / "mr.nii.gz"], text=True
    )
    assert "unest.model.run" in modules
    assert "unest.training" not in modules


def test_loading_does_not_import_the_compiler():
    code = "import sys, unest; unest.load(sys.argv[1], device='cpu'); print('torch._dynamo' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code, HEAD_MODEL], text=True).strip() == "False"


def rewritten(path, description=lambda values: None, tensors=lambda values: None):
    with safe_open(HEAD_MODEL, "pt") as file:
        described, weights = json.loads(file.metadata()["unest"]), load_file(HEAD_MODEL)
    description(described)
    tensors(weights)
    save_file(weights, path, {"unest": json.dumps(described)})


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: None, "no model at"),
        (lambda path: path.write_bytes(b""), "cut short"),
        (lambda path: path.write_bytes(HEAD_MODEL.read_bytes()[:-100]), "cut short"),
        (lambda path: path.write_bytes(pickle.dumps(Trap(path.with_name("sprung")))), "pickle"),
        (lambda path: torch.save(Trap(path.with_name("sprung")), path), "pickle"),
        (lambda path: save_file({"a": torch.ones(1)}, path), "not a unest model"),
        (lambda path: rewritten(path, lambda d: d.update(format=FORMAT + 1)), "update unest"),
        (lambda path: rewritten(path, lambda d: d["generator"].update(width=2**20)), "damaged"),
        (
            lambda path: rewritten(path, tensors=lambda t: t["reverse.classifier.bias"].fill_(torch.nan)),
            "damaged",
        ),
    ],
)
def test_a_bad_file_is_refused_and_nothing_in_it_runs(tmp_path, spoil, message):
    spoil(tmp_path / "model.safetensors")
    with pytest.raises(ModelError, match=message):
        unest.load(tmp_path)
    assert not (tmp_path / "sprung").exists()

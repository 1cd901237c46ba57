"""Time unest beside MONAI's UNETR and Swin UNETR, in one run. Needs the extra `baselines`.

python benchmarks/speed.py DATA/sarcoma runs/mr2ct [--device cuda] [--only networks training cohorts]
"""

import argparse
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from commands import run
from monai.networks.nets import UNETR, SwinUNETR

import unest
from unest.devices import choose_device, place
from unest.model.run import Run
from unest.networks.unest import UNestSettings
from unest.prepare.body import body_mask
from unest.training.loop import Loop

SIZE, BATCH = 224, 8


def seconds(work: Callable[[], object], device: torch.device, repeats: int = 3) -> float:
    """Return the median time, after one call that warms up."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work()
        if device.type != "cpu":
            torch.accelerator.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def tiled(data: Path, shape: tuple[int, int, int]) -> unest.Scan:
    scan = unest.read(data / "test/STS_009/mr.nii.gz", "mr")
    room = [(0, max(0, want - have)) for want, have in zip(shape, scan.voxels.shape, strict=True)]
    return replace(
        scan, voxels=np.asfortranarray(np.pad(scan.voxels, room, "wrap")[: shape[0], : shape[1], : shape[2]])
    )


def networks(data: Path, run_folder: Path, device: torch.device, scratch: Path) -> None:
    model, volume = unest.load(run_folder, device=str(device)), tiled(data, (SIZE, SIZE, 160))
    body = body_mask(volume)
    slices, masks = (
        torch.tensor(a[..., 40 : 40 + BATCH].T[:, None].copy(), device=device).float()
        for a in (volume.voxels, body)
    )
    slices = slices / 750 - 1
    rivals = {
        "UNETR": UNETR(1, 1, (SIZE, SIZE), spatial_dims=2).to(device),
        "Swin UNETR": SwinUNETR(1, 1, spatial_dims=2).to(device),
        "UNest, the paper's size": place(UNestSettings.preset("paper").build(), device),
        "UNest, this model's size": place(model.description.generator.build(), device),
    }
    print(
        "| Network | Parameters | Forward, ms a slice | Against UNETR | Training step, ms a slice |"
        "\n|---|---|---|---|---|"
    )
    forwards = {}
    for name, network in rivals.items():
        optimiser = torch.optim.Adam(network.parameters())

        def forward(count: int = BATCH, network: torch.nn.Module = network, name: str = name) -> torch.Tensor:
            # An untrained classifier would send tokens the wrong way, so the true body steers.
            if "UNest" not in name:
                return network(slices[:count])
            return network(slices[:count].expand(-1, network.input_planes, -1, -1), masks[:count]).image

        def step(optimiser: torch.optim.Optimizer = optimiser, forward: Callable = forward) -> None:
            optimiser.zero_grad()
            forward(2).abs().mean().backward()
            optimiser.step()

        with torch.no_grad():
            network.eval()
            forwards[name] = 1000 * seconds(forward, device) / BATCH
        network.train()
        size, ratio = (
            sum(weight.numel() for weight in network.parameters()),
            forwards["UNETR"] / forwards[name],
        )
        print(
            f"| {name} | {size / 1e6:.2f} M | {forwards[name]:.1f} | {ratio:.1f}× "
            f"| {500 * seconds(step, device, 1):.0f} |"
        )
    whole = 1000 * seconds(lambda: model.translate(volume, force=True), device) / 160
    print(
        f"Model.translate, {body.mean():.0%} body: {whole:.1f} ms a slice, "
        f"{forwards['UNETR'] / whole:.1f}× UNETR's forward pass"
    )
    real = unest.read(data / "test/STS_009/mr.nii.gz", "mr")
    for name, scan in (("that volume", volume), ("a test limb", real)):
        translate = partial(model.translate, scan, force=True)
        checked = seconds(translate, device)
        with (
            patch.object(Run, "findings", return_value=[]),
            patch.object(model, "_input_checks", return_value=[]),
        ):
            print(f"The checks add {checked / seconds(translate, device) - 1:.0%} to {name}")
    if device.type != "cpu":
        on_cpu = unest.load(run_folder, device="cpu").translate(volume, force=True)
        gap = np.abs(model.translate(volume, force=True).voxels - on_cpu.voxels)[body]
        print(
            f"Against the CPU's output: mean {gap.mean():.2f}, "
            f"99.9th percentile {np.percentile(gap, 99.9):.1f} HU"
        )


def training(data: Path, run_folder: Path, device: torch.device, scratch: Path) -> None:
    """Time a real run, less what is not the networks and the optimiser: examples, validating and saving."""
    spent, original = {"steps": 0.0}, Loop._step

    def timed_step(loop: Loop) -> bool:
        start, done = time.perf_counter(), original(loop)
        spent.update(
            steps=spent["steps"] + time.perf_counter() - start,
            examples=loop.trainer.loader.seconds_waited,
            all=loop.progress.seconds,
        )
        return done

    Loop._step = timed_step
    sets = (data / "train/mr", data / "train/ct")
    model = unest.train(
        *sets, source_modality="mr", target_modality="ct", out=scratch / "run", minutes=2, device=str(device)
    )
    Loop._step = original
    shares = [(spent["steps"] - spent["examples"]) / spent["all"], spent["examples"] / spent["all"]]
    print(
        "Of 2 minutes of training: {:.1%} in the networks and optimiser, {:.1%} making examples".format(
            *shares
        )
    )
    print("Its verdict:", "passed" if all(check.passed for check in model.verdict()) else "failed")


def cohorts(data: Path, run_folder: Path, device: torch.device, scratch: Path) -> None:
    for count in (40, 400):
        for side in ("mr", "ct"):
            scans, folder = sorted((data / "train" / side).iterdir()), scratch / f"{count}" / side
            folder.mkdir(parents=True)
            for number in range(count // 2):
                shutil.copy(scans[number % len(scans)], folder / f"{number}.nii.gz")
        sets = (folder.with_name("mr"), folder, "--from", "mr", "--to", "ct")
        cost = run("train", *sets, "--out", folder.with_name("run"), "--minutes", 0.15, "--device", device)
        print(
            f"{count} scans: {cost.seconds - 9:.0f} s besides training, "
            f"{cost.peak_private_gb:.2f} GB without the page cache"
        )


def main() -> None:
    parts = {part.__name__: part for part in (networks, training, cohorts)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("run", type=Path, help="an MR to CT run on that data")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    for name in arguments.only:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](arguments.data, arguments.run, choose_device(arguments.device), Path(scratch))


if __name__ == "__main__":
    main()

"""Small scans for tests."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import nibabel as nib
import numpy as np

from unest.phantoms.person import phantom
from unest.prepare.cohort import prepare_cohort
from unest.scans.finding import find_scans

FORMAT_1 = Path(__file__).parent / "data" / "format-1"
FORMAT_2 = FORMAT_1.with_name("format-2")
"""A MaskGAN after twelve steps on the two scans of format 1."""
FORMAT_2_PAPER = FORMAT_1.with_name("format-2-paper")
"""The same for the method `paper`, with the `linear` stem that it had then."""
FORMAT_3 = FORMAT_1.with_name("format-3")
FORMAT_4 = FORMAT_1.with_name("format-4")
"""The same for a small model of the default method."""
HEAD_MODEL = FORMAT_1 / "model.safetensors"
"""A small model of head phantoms, MR to CT, that passed its checks."""

QUICK = {
    "batch": 4,
    "crop": 32,
    "contrast_steps": 5,
    "fewest_warm_steps": 0,
    "generator": {"channels": [16], "width": 16, "mlp_width": 16, "blocks": 1},
    "discriminator": {"width": 4},
}
"""Settings for tests of the machinery, which learn nothing."""

_TINY_VIT = {"features": 2, "width": 8, "heads": 2, "mlp_width": 8, "blocks": 1}
TINY = {"unest": QUICK} | {
    method: {"batch": 2, "crop": 64, "discriminator": {"width": 4}, "generator": generator}
    for method, generator in {
        "paper": {"channels": [4, 4, 4], "width": 24, "mlp_width": 16, "blocks": 2},
        **{
            name: {"width": 4, "blocks": 1} for name in ("cyclegan", "sc-cyclegan", "attentiongan", "maskgan")
        },
        "qs-attention": {"width": 2, "blocks": 2, "head_width": 8},
        "transunet": {**_TINY_VIT, "stages": [1, 1, 2], "decoder": [4] * 5},
        "resvit": {**_TINY_VIT, "residual_blocks": 2},
        "cytran": {"features": 2, "blocks": 1, "heads": 2, "head_width": 4},
        "ptnet": _TINY_VIT,
        "unetr": {"features": 2, "width": 12, "heads": 2, "mlp_width": 8},
        "swin-unetr": {"features": 12, "blocks": 1},
    }.items()
}
"""The same for each method."""
TINY["qs-attention"]["patches"] = 16


@cache
def person(seed, region="head", **options):
    return phantom(seed, region, **{"spacing": (3, 3, 8), **options})


def write_set(folder, scans, suffix=".nii.gz"):
    for number, scan in enumerate(scans):
        scan.write(folder / f"scan-{number}{suffix}")
    return folder


def prepared(folder, source, target, modalities=("mr", "ct")):
    """Return the cohort of two lists of scans, stored in `folder`."""
    folders = [
        write_set(folder / f"set-{side}", scans, ".nii") for side, scans in enumerate((source, target))
    ]
    return prepare_cohort(list(map(find_scans, folders, modalities)), folder)


def reoriented(scan, order, flips):
    """Return the same anatomy stored with other axes."""
    image = nib.Nifti1Image(scan.voxels, scan.affine).as_reoriented(np.column_stack([order, flips]))
    return replace(scan, voxels=np.asarray(image.dataobj), affine=image.affine)


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


def mae(made, truth, mask):
    return float(np.abs(made.voxels - truth.voxels)[mask].mean())

"""A minute or two on the real heads, with other people's CTs registered onto them."""

import unest
from tests.made import dice, mae


def test_a_short_run_gives_a_skull_with_air_in_its_sinuses(shared, tmp_path):
    train, test = shared / "heads/train", shared / "heads/test/rire_0"
    model = unest.train(
        train / "t1",
        train / "ct",
        source_modality="mr",
        target_modality="ct",
        out=tmp_path,
        steps=700,
        config={"crop": 96, "batch": 4, "fewest_warm_steps": 400, "contrast_steps": 150},
    )
    made, real = model.translate(test / "t1.nii.gz"), unest.read(test / "ct.nii.gz", "ct")
    mask = unest.read(test / "mask.nii.gz").voxels > 0
    assert mae(made, real, mask) < 132
    assert dice(made.voxels[mask] > 200, real.voxels[mask] > 200) > 0.75
    assert dice(made.voxels[mask] < -400, real.voxels[mask] < -400) > 0.55

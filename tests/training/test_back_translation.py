import pytest

import unest
from tests.made import QUICK, person, write_set
from unest.training.atlases.targets import Target
from unest.training.methods.unest import state
from unest.training.simulation.simulator import Simulator


@pytest.mark.parametrize("trusted", [0.1, 0.7])
def test_the_way_back_simulates_only_where_atlases_agree(tmp_path, monkeypatch, trusted):
    pair, used = Simulator.pair, []

    def recorded(*arguments):
        used.append(arguments[-1] is not None)
        return pair(*arguments)

    monkeypatch.setattr(Simulator, "pair", recorded)
    monkeypatch.setattr(state, "fused", lambda teacher, *_: Target(teacher, 1 + 0 * teacher, trusted))
    sets = write_set(tmp_path / "mr", [person(0).mr]), write_set(tmp_path / "ct", [person(1).ct])
    options = {"source_modality": "mr", "target_modality": "ct", "config": QUICK | {"fewest_warm_steps": 4}}
    for steps in (7, 10):  # the second goes on from a checkpoint, and makes no new target
        unest.train(*sets, **options, out=tmp_path / "run", steps=steps)
    assert used == [False] * 4 + [trusted > 0.5] * 3

"""What would make a GPU wait, or fail on macOS or Windows, shown on a CPU."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import unest
from tests.made import QUICK, person, write_set
from unest.networks.scopes import BRANCHES
from unest.networks.unest import UNestSettings
from unest.training import loop
from unest.training.data import loader
from unest.training.trainer import Trainer

WAITS = {"_local_scalar_dense", "nonzero", "masked_select", "is_nonzero"}
UPLOAD = "lift_fresh"


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        name = operation.overloadpacket.__name__
        if name != UPLOAD or args[0].ndim:  # a lone number goes along with its kernel
            self.counts[name] += 1
        return operation(*args, **(kwargs or {}))


def train(folder, name, steps):
    sets = [folder / "mr", folder / "ct"]
    if not sets[0].exists():
        write_set(sets[0], [person(seed).mr for seed in range(2)])
        write_set(sets[1], [person(seed).ct for seed in range(2, 4)])
    config = QUICK | {"fewest_warm_steps": 4, "atlases": 0}
    return unest.train(
        *sets, source_modality="mr", target_modality="ct", out=folder / name, steps=steps, config=config
    )


@pytest.mark.parametrize("scope", BRANCHES)
def test_a_pass_through_a_unest_never_waits_for_a_value(scope):
    generator = UNestSettings(scope=scope).build()
    with Operations() as operations:
        generator(torch.randn(2, 1, 64, 48)).image.sum().backward()
    assert operations.counts["convolution_backward"]
    assert not {*WAITS, UPLOAD} & operations.counts.keys()


def test_the_losses_of_a_step_need_one_upload_and_no_wait(tmp_path, monkeypatch):
    total, steps = Trainer._total, []

    def counted(trainer, step):
        with Operations() as operations:
            loss = total(trainer, step)
        steps.append((set(step.logged), operations.counts))
        return loss

    monkeypatch.setattr(Trainer, "_total", counted)
    train(tmp_path, "run", 8)
    assert set().union(*(names for names, _ in steps)) >= {"simulated", "imitation", "registered", "cycle"}
    for _, counts in steps[1:]:
        assert counts[UPLOAD] == 1
        assert not WAITS & counts.keys()


def test_threads_that_cut_crops_ahead_touch_no_tensor_and_change_no_weight(tmp_path, monkeypatch):
    plain = train(tmp_path, "plain", 8)
    start, cut, threads, in_threads = loader.Loader.__init__, loader.Loader._cut, set(), Counter()

    def with_threads(self, *arguments):
        start(self, *arguments)
        self._ahead = ThreadPoolExecutor(2)

    def watched(self, *arguments):
        with Operations() as operations:
            cuts = cut(self, *arguments)
        threads.add(threading.current_thread())
        in_threads.update(operations.counts)
        return cuts

    monkeypatch.setattr(loader.Loader, "__init__", with_threads)
    monkeypatch.setattr(loader.Loader, "_cut", watched)
    ahead = train(tmp_path, "ahead", 8)
    assert threads - {threading.main_thread()}
    assert not in_threads
    torch.testing.assert_close(
        ahead.generators[0].state_dict(), plain.generators[0].state_dict(), rtol=0, atol=0
    )


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="only Linux lists what is mapped")
def test_a_checkpoint_is_not_mapped_while_it_is_replaced(tmp_path, monkeypatch):
    train(tmp_path, "run", 2)
    save, mapped = loop.save_tensors, []

    def watched(path, *arguments):
        mapped.append(str(path) in Path("/proc/self/maps").read_text())
        save(path, *arguments)

    monkeypatch.setattr(loop, "save_tensors", watched)
    train(tmp_path, "run", 4)
    assert mapped
    assert not any(mapped)

"""The one training loop: step, judge, keep the best, save."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import cast

from torch import Tensor

from unest.errors import Interrupted, TrainingError
from unest.networks.applying import translate_slices
from unest.networks.generator import Generator
from unest.training.checkpoint import Kept, Progress, save_tensors
from unest.training.judge import Judge
from unest.training.signals import deferred_signals
from unest.training.team import Team
from unest.training.trainer import Trainer, under

JUDGEMENTS = 16
FEWEST_STEPS_BETWEEN_JUDGEMENTS = 300
"""Judging takes as long as some fifteen steps."""
SECONDS_BETWEEN_SAVES = 15.0
MOST_TIME_SAVING = 0.05
"""A large model is saved less often, so that saving takes no more than this share of the time."""
MOST_BAD_STEPS = 20
"""Steps in a row whose loss is not finite. Each is skipped, so the weights stay good."""

Weights = dict[str, Tensor]


@dataclass
class Loop:
    trainer: Trainer
    judge: Judge
    team: Team
    checkpoint: Path
    progress: Progress
    best: list[Weights]
    """The weights that go with `progress.kept`."""
    publish: Callable[[Progress, Sequence[Kept], Sequence[Weights]], None]
    """Hands over the best model so far."""
    on_step: Callable[[Progress], None]

    def run(self) -> None:
        progress, settings = self.progress, self.trainer.settings
        started = time.monotonic() - progress.seconds
        next_save, bad_steps = time.monotonic(), 0
        if progress.has_finished(settings):  # only its model file was missing
            self.team.from_leader(lambda: self.publish(progress, progress.kept, self.best))
        with deferred_signals() as signals:
            while not progress.has_finished(settings):
                bad_steps = 0 if self._step() else bad_steps + 1
                progress.seconds, stop = self.team.largest(
                    time.monotonic() - started, max(signals, default=0)
                )
                if self._judgement_is_due():
                    self.team.from_leader(self._judge_and_keep)
                    progress.judged_step, progress.judged_seconds = progress.step, progress.seconds
                self.on_step(progress)
                if progress.has_finished(settings):
                    break
                if stop or bad_steps >= MOST_BAD_STEPS:
                    self.team.from_leader(self._leave)
                    raise self._reason(int(stop))
                if self.team.leads and time.monotonic() >= next_save:
                    next_save = time.monotonic() + max(SECONDS_BETWEEN_SAVES, self._save() / MOST_TIME_SAVING)
            self.team.from_leader(self._save)

    def _step(self) -> bool:
        progress, settings = self.progress, self.trainer.settings
        share = min(1.0, progress.share_of(settings))
        # A much larger budget goes back to the warm start, or a brief trial would fix the teacher for good.
        progress.phase = "warm start" if settings.is_warming(progress.step, share) else "real scans"
        losses = self.trainer.step(progress.step, share, progress.phase)
        progress.step += 1
        for name, value in (losses or {}).items():
            total, count = progress.losses.get(name, (0.0, 0))
            progress.losses[name] = (total + value, count + 1)
        return losses is not None

    def _judgement_is_due(self) -> bool:
        progress, settings = self.progress, self.trainer.settings
        return progress.share_of(settings) >= 1 or (
            progress.share_since_judged(settings) >= 1 / JUDGEMENTS
            and progress.step - progress.judged_step >= FEWEST_STEPS_BETWEEN_JUDGEMENTS
        )

    def _judge_and_keep(self) -> None:
        progress = self.progress
        current = self._judged()
        progress.kept, self.best = self._better_of(current)
        row = {"step": progress.step, "seconds": round(progress.seconds, 1)}
        row |= {name: total / count for name, (total, count) in progress.losses.items()}
        row |= {
            f"score {self.judge.plan.direction(side)}": kept.judgement.score
            for side, kept in enumerate(current)
        }
        progress.curves.append(row)
        progress.losses = {}
        self.publish(progress, progress.kept, self.best)

    def _leave(self) -> None:
        """Save the run and hand over a model, without changing what an undisturbed run would keep."""
        self._save()
        self.publish(self.progress, *self._better_of(self._judged()))

    def _judged(self) -> list[Kept]:
        # A cycle starts with the teacher, so that one direction's score does not move as the other learns.
        networks = self.trainer.networks
        own, teachers = (
            [partial(translate_slices, cast(Generator, generator)) for generator in generators]
            for generators in (networks.averaged, networks.teachers or networks.averaged)
        )
        judgements = [self.judge(side, own[side], teachers[1 - side]) for side in (0, 1)]
        return [Kept(step=self.progress.step, judgement=one, lowest_score=one.score) for one in judgements]

    def _better_of(self, current: list[Kept]) -> tuple[list[Kept], list[Weights]]:
        kept, best = [], []
        for side, generator in enumerate(self.trainer.networks.averaged):
            earlier = self.progress.kept[side] if self.progress.kept and self.trainer.method.chooses else None
            kept.append(earlier.or_later(current[side], self.judge.tolerance) if earlier else current[side])
            if kept[side] is earlier:
                best.append(self.best[side])
            else:
                best.append(
                    {name: value.to("cpu", copy=True) for name, value in generator.state_dict().items()}
                )
        return kept, best

    def _save(self) -> float:
        """Return the seconds that it took."""
        start = time.monotonic()
        tensors = self.trainer.state()
        for side, weights in enumerate(self.best):
            tensors |= {f"best.{side}.{name}": value for name, value in weights.items()}
        save_tensors(self.checkpoint, tensors, self.progress)
        return time.monotonic() - start

    def _reason(self, signal: int) -> BaseException:
        folder = self.checkpoint.parent
        if signal:
            return Interrupted(
                f"stopped at step {self.progress.step:,}; {folder} holds the best model so far, "
                "and the same command goes on",
                signal,
            )
        return TrainingError(
            f"the loss was not finite in {MOST_BAD_STEPS} steps in a row, up to step {self.progress.step:,}; "
            f"{folder} holds the last good model. Train into another folder with a lower learning_rate"
        )


def best_in(tensors: Weights, progress: Progress) -> list[Weights]:
    """Return the kept weights from a checkpoint's tensors."""
    return [under(f"best.{side}", tensors) for side in range(len(progress.kept))]

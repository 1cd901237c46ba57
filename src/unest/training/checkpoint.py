"""All that a run needs to go on, in one file that is replaced whole."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from unest.atomic import atomically
from unest.errors import TrainingError
from unest.training.judge import Judgement
from unest.training.method import Phase
from unest.training.settings import Settings


class Kept(BaseModel):
    """The best generator so far for one direction."""

    model_config = ConfigDict(ser_json_inf_nan="constants")

    step: int
    judgement: Judgement
    lowest_score: float
    """Of any generator so far that did as well in its checks."""

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.judgement.checks)

    def or_later(self, later: "Kept", tolerance: float) -> "Kept":
        """Prefer the one that passes its checks, and then the later one, unless it scores clearly worse."""
        if self.passed != later.passed:
            return self if self.passed else later
        if later.judgement.score > self.lowest_score * (1 + tolerance):
            return self
        return later.model_copy(update={"lowest_score": min(self.lowest_score, later.lowest_score)})


class Progress(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="constants")

    format: Literal[1] = 1
    step: int = 0
    seconds: float = 0
    epoch_steps: float = 1
    phase: Phase = "warm start"
    judged_step: int = 0
    judged_seconds: float = 0
    losses: dict[str, tuple[float, int]] = {}
    """The sum and count of each loss since the last row of the curves."""
    curves: list[dict[str, float]] = []
    kept: list[Kept] = []

    def share_of(self, settings: Settings) -> float:
        """Return how much of the budget is spent."""
        return self._share(settings, self.step, self.seconds)

    def share_since_judged(self, settings: Settings) -> float:
        return self._share(settings, self.step - self.judged_step, self.seconds - self.judged_seconds)

    def _share(self, settings: Settings, steps: int, seconds: float) -> float:
        budget = settings.epochs * self.epoch_steps if settings.epochs else settings.steps
        return steps / budget if budget else seconds / (60 * settings.minutes)

    def has_finished(self, settings: Settings) -> bool:
        return self.share_of(settings) >= 1 and self.judged_step == self.step


def save_tensors(path: Path, tensors: dict[str, Tensor], description: BaseModel) -> None:
    # One key, because safetensors writes several in an order that changes from run to run.
    metadata = {"unest": description.model_dump_json()}
    stored = {name: value.detach().cpu().contiguous() for name, value in tensors.items()}
    with atomically(path) as partial:
        partial.touch()
        usual_mode = partial.stat().st_mode
        try:
            save_file(stored, partial, metadata)
        except SafetensorError as error:
            raise OSError(str(error)) from error
        partial.chmod(usual_mode)  # safetensors lets only the owner read


def read_progress(path: Path) -> Progress:
    try:
        # PyTorch's reader opens the file twice, and a running training may replace it in between.
        with safe_open(path, "np") as file:
            return Progress.model_validate_json((file.metadata() or {}).get("unest", ""))
    except (SafetensorError, ValidationError, OSError) as error:
        raise TrainingError(
            f"{path} is damaged or from a newer unest, so the run cannot go on; "
            "update unest, or train into another folder"
        ) from error


def read_checkpoint(path: Path) -> tuple[Progress, dict[str, Tensor]]:
    return read_progress(path), load_file(path)

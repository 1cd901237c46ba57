"""The body in one slice, as Segment Anything (Kirillov et al., 2023) finds it."""

from typing import Any

import numpy as np
import torch

from unest.devices import computes_bfloat16
from unest.errors import InputError, needs_extra

PROMPTS = 16
"""Points in the foreground, each of which yields three masks."""


def require_transformers() -> None:
    with needs_extra("sam", "--masks sam"):
        from transformers import SamModel  # noqa: F401


class Segmenter:
    def __init__(self, model: str, device: torch.device) -> None:
        """`model` is a name on the Hugging Face Hub, or a folder."""
        require_transformers()
        from transformers import SamModel, SamProcessor
        from transformers.utils.logging import disable_progress_bar

        disable_progress_bar()
        try:
            self.processor = SamProcessor.from_pretrained(model)
            loaded: Any = SamModel.from_pretrained(model, use_safetensors=True, output_loading_info=True)
            network, found = loaded
            if found["missing_keys"]:
                raise ValueError("its weights are those of another network")
        except (OSError, ValueError) as error:
            raise InputError(
                f"cannot load '{model}' as a Segment Anything model: {str(error).splitlines()[0]} "
                "Give --sam-model a name or a folder, or use --masks fast"
            ) from error
        self.network, self.device = network.to(device), device

    @torch.no_grad()
    def __call__(self, picture: np.ndarray, foreground: np.ndarray) -> np.ndarray:
        """Return the mask of an 8-bit slice that best covers `foreground`, which must not be empty."""
        inside = np.argwhere(foreground)
        # Steps of the golden ratio spread the points, where equal steps could line them up.
        points = inside[(np.arange(0.5, PROMPTS) * 0.618034 % 1 * len(inside)).astype(int), ::-1]
        inputs = self.processor(
            np.repeat(picture[..., None], 3, axis=2),
            input_points=[points[:, None].tolist()],
            input_data_format="channels_last",
            return_tensors="pt",
        )
        with torch.autocast(self.device.type, torch.bfloat16, enabled=computes_bfloat16(self.device)):
            logits = self.network(
                pixel_values=inputs["pixel_values"].to(self.device),
                input_points=inputs["input_points"].float().to(self.device),
            ).pred_masks
        (masks,) = self.processor.post_process_masks(
            logits.float().cpu(), inputs["original_sizes"], inputs["reshaped_input_sizes"]
        )
        return most_covering(masks.flatten(0, 1).numpy(), foreground)


def most_covering(masks: np.ndarray, foreground: np.ndarray) -> np.ndarray:
    """Background counts against a mask, or one of the whole picture would always win."""
    return masks[np.argmax((masks & foreground).sum((1, 2)) - (masks & ~foreground).sum((1, 2)))]

"""One direction of a model as an ONNX graph, for slices of any size."""

import json
import logging
import warnings
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from unest.atomic import atomically
from unest.errors import ModelError, needs_extra
from unest.model.model import Model
from unest.networks.generator import Generator
from unest.networks.inference import NEIGHBOUR_ROUNDING, apply
from unest.networks.smoothing import halved, smoothed
from unest.version import __version__

STEPS = (
    "Cut the scan into slices of `plane`, with rows and columns running against the RAS axes (axial: front "
    "to back, and the patient's right to left), and resample them to square pixels of `pixel_mm`.",
    "If the input's unit is `relative`, divide by the 99th percentile inside the body.",
    "Map values through the input's `knots`, pairs of (real value, network value), linearly and with "
    "clipping. For CT, first raise values below -1000 HU to -1000, and afterwards set the couch to -1.",
    "Run the graph on `slices`, float32 of (count, rows, columns) in their order through the body, with the "
    "distance between them as `slice_mm`, float32 of (1,). Each is translated with its neighbours. "
    "With several `channels`, prepare each by itself, and give (count, channels, rows, columns).",
    "Map the result, of the same shape, back through the output's `knots`. If its unit is `relative`, "
    "multiply by `typical_level`.",
)


class _AnySize(nn.Module):
    def __init__(self, generator: Generator) -> None:
        super().__init__()
        self.generator = generator

    def forward(self, slices: Tensor, slice_mm: Tensor) -> Tensor:
        def slices_in(mm: float) -> Tensor:
            return (mm / slice_mm + NEIGHBOUR_ROUNDING).long()

        stack, own = slices if slices.ndim == 4 else slices[:, None], torch.arange(slices.shape[0])
        neighbours = [
            stack[torch.minimum(own + sign * step, own[-1:]).clamp(min=0)]
            for step in map(slices_in, self.generator.context_mm)
            for sign in (-1, 1)
        ]
        made = apply(self.generator, torch.cat([stack, *neighbours], dim=1))
        reach_mm = self.generator.smoothing_mm
        return smoothed(made, stack, halved(slices_in(reach_mm))) if reach_mm else made


def write_onnx(model: Model, path: Path, *, reverse: bool) -> None:
    with needs_extra("onnx", "ONNX export"):
        from onnxscript import ir
    if model.description.generator.kind == "swin-unetr":
        raise ModelError("Swin UNETR builds its window masks for one size of slice, so it is not exported")
    generator = model.generators[reverse]
    count = model.description.generator.for_side(reverse).channels_in
    channels = [count] if count > 1 else []
    example = torch.zeros(2, *channels, 4 * generator.size_multiple + 3, 6 * generator.size_multiple + 1)
    # The exporter comments on libraries that are not installed, and on its own deprecations.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _AnySize(generator).eval(),
            (example, torch.ones(1)),
            input_names=["slices", "slice_mm"],
            output_names=["synthetic"],
            dynamic_shapes=({0: "count", example.ndim - 2: "rows", example.ndim - 1: "columns"}, None),
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    # An input that also has a stored value is optional.
    spacing = program.model.graph.inputs[1]
    spacing.const_value = ir.tensor(np.array(generator.context_mm[:1] or [1], np.float32), name=spacing.name)
    program.model.graph.register_initializer(spacing)
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths
    plan = model.plan
    preprocessing = {
        **plan.model_dump(exclude={"source", "target"}),
        "channels": count,
        "input": plan.domains[reverse].model_dump(),
        "output": plan.domains[not reverse].model_dump(),
        "steps": STEPS,
    }
    program.model.metadata_props.update(
        direction=plan.direction(reverse),
        preprocessing=json.dumps(preprocessing),
        model_sha256=model.sha256,
        unest_version=__version__,
    )
    with atomically(path) as partial:
        program.save(partial, external_data=False)

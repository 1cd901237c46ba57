"""Export one direction of a model to ONNX."""

import logging
from pathlib import Path

from unest.model.file import load
from unest.model.onnx import write_onnx
from unest.scans.writing import check_file

logger = logging.getLogger(__name__)


def export(
    model: str | Path, *, out: str | Path, reverse: bool = False, overwrite: bool = False, force: bool = False
) -> Path:
    """Write `out`, whose metadata describes how slices are prepared for it."""
    out = Path(out)
    check_file(out, [".onnx"], [Path(model)], overwrite=overwrite)
    loaded = load(model, device="cpu")
    if not force:
        loaded.refuse_if_failed(reverse=reverse)
    write_onnx(loaded, out, reverse=reverse)
    logger.info("wrote %s", out)
    return out

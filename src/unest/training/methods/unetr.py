"""The paper's training with UNETR (Hatamizadeh et al., 2022) or Swin UNETR (Tang et al., 2022) for UNest."""

from dataclasses import replace

from unest.networks.unetr import SwinUNETRSettings, UNETRSettings
from unest.training.methods.cyclegan import CYCLEGAN
from unest.training.methods.paper import MATCHED_SLICES, SMOOTHED_TERMS

UNETR = replace(CYCLEGAN, generator=UNETRSettings(), terms=SMOOTHED_TERMS, defaults=MATCHED_SLICES)
SWIN_UNETR = replace(UNETR, generator=SwinUNETRSettings())

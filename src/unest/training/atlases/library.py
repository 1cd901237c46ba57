"""The guide's scans as atlases: choose the few that fit a scan best, and register them onto it."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from unest.prepare.store import StoredScan
from unest.prepare.subsets import some_of
from unest.registration.affine import AffineSearch
from unest.registration.deformable import deformed_points
from unest.registration.stacks import carried
from unest.registration.volume import Volume, filtered
from unest.training.atlases.features import feature_volume
from unest.training.simulation.contrast import Roles

MOST_GLANCED_AT = 64
SPARE_CANDIDATES = 2
"""So many more than are wanted are aligned affinely, before the best are deformed."""
THUMBNAIL_PIXELS = 3
SHARPENING = (0, 0.8, 0.8)
"""Pixels. This much blur is undone in advance, as interpolation and the median add it."""


class Library:
    def __init__(self, scans: Sequence[StoredScan], roles: Roles, device: torch.device) -> None:
        self.scans, self.roles, self.device = some_of(scans, MOST_GLANCED_AT), roles, device
        self.thumbnails = [
            self._features(s).coarsened(THUMBNAIL_PIXELS * roles.plan.pixel_mm) for s in self.scans
        ]

    def registered(self, rough: Tensor, depth: Tensor, slice_mm: float, count: int) -> Tensor:
        """Return (atlases, slices, rows, columns) on a translation's grid; NaN where one has nothing."""
        fixed = feature_volume(rough, depth, slice_mm, self.roles)
        search = AffineSearch(fixed)
        numbers = self._candidates(search, count + SPARE_CANDIDATES)
        affines = {number: search.align(self.thumbnails[number]) for number in numbers}
        votes = []
        for number in sorted(affines, key=lambda n: affines[n].mismatch)[:count]:
            scan = self.scans[number]
            moving = self._features(scan)
            points = deformed_points(fixed, moving, affines[number])
            values = self._tensor(scan.layers.get("denoised", scan.image)[:, 0])
            values = 2 * values - filtered(values, SHARPENING)
            votes.append(carried(values, moving, points, rough.shape, self.roles.plan))
        return torch.stack(votes)

    def _candidates(self, search: AffineSearch, count: int) -> list[int]:
        if len(self.scans) <= count:
            return list(range(len(self.scans)))
        mismatches = np.array([search.glance(thumbnail) for thumbnail in self.thumbnails])
        if len(self.scans[0]) > 1:
            return mismatches.argsort(kind="stable")[:count].tolist()
        # Pictures that follow each other are of one person, and would all vote for that person's lesion.
        return [int(run[mismatches[run].argmin()]) for run in np.array_split(range(len(self.scans)), count)]

    def _features(self, scan: StoredScan) -> Volume:
        return feature_volume(
            self._tensor(scan.image[:, 0]), self._tensor(scan.depth), scan.slice_mm, self.roles
        )

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values, device=self.device).float()

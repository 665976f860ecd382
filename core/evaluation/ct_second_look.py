"""How well a second look does by itself, on squares cut around the true gallbladder."""

import numpy as np

from ..ct.second_look import region_around
from ..geometry import Box, dice
from ..runtime.manifest import Figure
from ..runtime.model import Model
from .ct_truth import GALLBLADDER, body_box
from .intervals import Scorer
from .labels import LabelledSet
from .metrics import mean


def measure(model: Model, data: LabelledSet, split: str) -> list[Figure]:
    overlaps = []
    for row in data.split(split):
        lumen = (row.mask() == GALLBLADDER).astype(np.uint8)
        if box := Box.around(lumen):
            scan = row.scan()
            run = model.run(scan, 0, region_around(box, body_box(scan.frame()).width))
            picture = run.prepared.picture
            truth = picture.placement.sample(lumen, picture.width, picture.height)
            overlaps.append((row.patient, dice(truth, run.outputs["parts"][..., 0] > 0)))
    return [Scorer(model.variant, split).figure("Dice of the lumen, by slice", overlaps, mean)]

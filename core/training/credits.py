"""Who made the public data and weights that the recipes use, and on what terms."""

from collections.abc import Iterable

from ..runtime.manifest import Source
from .mobilenet import WEIGHTS

CREDITS = {
    WEIGHTS: "ImageNet weights from timm (Ross Wightman). Apache 2.0.",
    "deepdrid": "DeepDRiD, Liu et al. 2022. CC BY-SA 4.0, by third parties' account.",
    "idrid": "IDRiD, Porwal et al. 2018. CC BY 4.0.",
    "odir": "ODIR-5K, Peking University and Shanggong 2019. A public challenge set with no licence found.",
    "btcv": "BTCV, Landman et al. 2015. CC BY 4.0 by a third party's account; the original needs registration.",
    "vitale": "Vitale, Orlando, Iarussi and Larrabide 2019. Public, no licence found.",
    "aul": "Annotated ultrasound liver images, Xu et al. 2022. CC BY 4.0.",
    "opencv-doc": "Pictures in OpenCV's documentation and samples, under the terms in Debian's package.",
    "mate-backgrounds": "The MATE desktop's backgrounds, under the terms in Debian's package.",
    "mricron-data": "MRIcron's brain templates, under the terms in Debian's package.",
}


def credited(names: Iterable[str], *, pretrained: bool) -> tuple[Source, ...]:
    named = sorted({name.lower() or "unnamed" for name in names}) + [WEIGHTS] * pretrained
    return tuple(Source(name=name, credit=CREDITS.get(name, "Supplied with the labels.")) for name in named)

"""Mends the plain corners and margins that are left when a region is turned, shrunk or cut off."""

import numpy as np

from ...arrays import Pixels

TOLERANCE = 6  # grey levels, for JPEG's ripples
STEP = 12  # grey levels from the padding to the skin beside it; a shadow fades more gently
SKIN_RADIUS = 0.33  # of the side: padding leaves this disc alone, and a hand's background does not
_CORNERS = [0, 0, -1, -1], [0, -1, 0, -1]


def without_padding(region: Pixels, from_photo: bool = False) -> Pixels:
    """With a random texture in the padding, whose edge would be a line that strangers share.

    An editor pads all round in one colour. A photo's region is black where it leaves the frame.
    """
    corners = region[_CORNERS].astype(float)
    level = 0.0 if from_photo else np.sort(corners)[1]
    if (np.abs(corners - level) <= TOLERANCE / 2).sum() < (1 if from_photo else 3):
        return region
    from scipy import ndimage  # slow to import, and seldom needed

    plain = np.abs(region - level) <= TOLERANCE
    patches, _ = ndimage.label(plain)
    padding = plain & np.isin(patches, patches[_CORNERS])
    radii = np.hypot(*(np.indices(region.shape) / len(region) - 0.5))
    if radii[padding].min() < (0.05 if from_photo else SKIN_RADIUS):
        return region
    depth = ndimage.distance_transform_edt(~padding)
    skin = depth > 2
    if np.median(np.abs(region[~skin & (depth > 1)] - level)) < STEP:
        return region
    nearest = ndimage.distance_transform_edt(~skin, return_distances=False, return_indices=True)
    shade = ndimage.gaussian_filter(region[tuple(nearest)].astype(float), 4)
    noise = np.random.default_rng(region.sum()).normal(size=skin.shape)
    grain = ndimage.gaussian_filter(noise, 1.5)
    grain *= (region - shade)[skin].std() / grain.std()
    return np.where(skin, region, (shade + grain).clip(0, 255).astype(np.uint8))

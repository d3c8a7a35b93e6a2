"""Mends the plain corners and margins that an editor leaves when it turns or shrinks a region."""

import numpy as np

from ...arrays import Pixels

TOLERANCE = 6  # grey levels, for JPEG's ripples
STEP = 12  # grey levels from the padding to the skin beside it; a shadow fades more gently
SKIN_RADIUS = 0.33  # of the side: padding leaves this disc alone, and a hand's background does not


def without_padding(region: Pixels) -> Pixels:
    """With a random texture in the padding, whose edge would be a line that strangers share."""
    corners = region[[0, 0, -1, -1], [0, -1, 0, -1]].astype(int)
    level = np.median(corners)
    if (np.abs(corners - level) <= TOLERANCE / 2).sum() < 3:
        return region
    from scipy import ndimage  # slow to import, and seldom needed

    plain, places = np.abs(region - level) <= TOLERANCE, np.indices(region.shape)
    patches, _ = ndimage.label(plain)
    padding = plain & np.isin(patches, patches[[0, 0, -1, -1], [0, -1, 0, -1]])
    depth = ndimage.distance_transform_edt(~padding)
    middle = np.hypot(*(places - len(region) / 2)) < SKIN_RADIUS * len(region)
    if padding[middle].any() or not padding.any():
        return region
    if np.median(np.abs(region[(depth > 1) & (depth <= 2)] - level)) < STEP:
        return region
    skin = depth > 2
    nearest = ndimage.distance_transform_edt(~skin, return_distances=False, return_indices=True)
    shade = ndimage.gaussian_filter(region[tuple(nearest)].astype(float), 4)
    grain = ndimage.gaussian_filter(
        np.random.default_rng(region.sum()).normal(size=skin.shape), 1.5
    )
    grain *= (region - shade)[skin].std() / grain.std()
    return np.where(skin, region, (shade + grain).clip(0, 255).astype(np.uint8))

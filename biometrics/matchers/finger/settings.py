"""The numbers of the full comparison, chosen on the six FVC sets by a numerical search."""

from typing import NamedTuple


class Settings(NamedTuple):
    """Lengths are pixels. Gains and costs are in the score's unit: an offset of `noise` costs 1."""

    # How the skin bends.
    reach: float = 75.0  # a pair's pull on the warp falls to a quarter at this distance
    stiffness: float = 45.0  # pairs must spread this far to outweigh a rigid fit
    lever: float = 30.0  # a minutia's direction turns the warp as a second point this far off would
    noise: float = 3.8  # the error of a position amid pairs
    drift: float = 1.0  # how fast that error grows away from them
    sure: float = 5.0  # the gain at which a pair has its full pull

    # What a pair gains,
    pair: float = 4.6  # for being one
    likeness: float = 3.2  # for equal descriptors
    quality: float = 0.4  # for two sure minutiae

    # and what it loses.
    twist: float = 2.9  # for each radian between the directions
    kind: float = 0.8  # for pairing an ending with a bifurcation
    vagueness: float = 0.6  # for lying where the warp is a guess
    crowding: float = 0.3  # for lying among many like it, where chance pairs are common
    strain: float = 0.65  # for stretching the skin

    miss: float = 0.9  # the cost of a sure minutia that lies on the other print and has no partner

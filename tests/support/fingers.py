"""Generated fingers as templates, and galleries of them. Person n has the fingers 2n and 2n + 1."""

from idsieve.biometrics.matchers.finger.synthetic import finger_templates
from idsieve.biometrics.matchers.registry import load_matcher
from idsieve.biometrics.samples import Extracted
from idsieve.biometrics.search.gallery import Gallery

FINGER = load_matcher("minutiae")
RIGHT, LEFT = "right-index", "left-index"


def finger(number, impression=0, position=None):
    return Extracted("finger", position, finger_templates([number], impression).tobytes())


def hands(person, impression=0):
    return [finger(2 * person, impression, RIGHT), finger(2 * person + 1, impression, LEFT)]


def gallery_of(*subjects):
    gallery = Gallery([FINGER])
    for number, samples in enumerate(subjects):
        gallery.put_subject(number, samples)
    return gallery

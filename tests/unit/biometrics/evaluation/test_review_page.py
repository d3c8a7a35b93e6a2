import re
import subprocess
import sys
from base64 import b64decode

import numpy as np

from idsieve.biometrics.evaluation.review import THUMBNAIL_SIDE, Case, Panel, Picture, review_page
from idsieve.biometrics.formats.images import decode_image, encode_image
from idsieve.biometrics.formats.minutiae import Minutiae
from idsieve.biometrics.formats.minutiae_records import write_iso

PHOTO = encode_image(np.full((1200, 900), 90, np.uint8), "PNG")


def page_of(*people):
    panels = [Panel(f"00{number}", "", pictures) for number, pictures in enumerate(people)]
    return review_page("Review", [Case("Group 1", "", panels)])


def rows_of(page):
    """How many images each panel shows in each row."""
    rows = re.findall(r'<th scope="row">(.*?)</th>(.*?)</tr>', page, re.DOTALL)
    return {name: [cell.count("<img") for cell in row.split("<td>")[1:]] for name, row in rows}


def images_of(page):
    sources = re.findall(r'src="data:image/jpeg;base64,(.*?)"', page)
    return [decode_image(b64decode(source), "L").pixels for source in sources]


def test_like_traits_share_a_row():
    face, left, right = (
        Picture(*trait, PHOTO) for trait in (("face", None), ("palm", "left"), ("palm", "right"))
    )
    expected = {"face": [1, 2], "palm, left": [0, 1], "palm, right": [1, 0]}
    assert rows_of(page_of([right, face], [face, left, face])) == expected
    assert rows_of(page_of([Picture("palm", None, PHOTO)], [left, right])) == {"palm": [1, 2]}


def test_images_are_embedded_as_thumbnails():
    (image,) = images_of(page_of([Picture("face", None, PHOTO)]))
    assert image.shape == (THUMBNAIL_SIDE, THUMBNAIL_SIDE * 3 // 4)


def test_a_minutiae_record_is_drawn():
    x, y, angle, quality = np.random.default_rng(0).random((4, 30), np.float32)
    record = write_iso(Minutiae(300 * x, 300 * y, angle, np.ones(30, np.uint8), quality, 300, 300))
    (image,) = images_of(page_of([Picture("finger", None, record)]))
    assert (image[40:] < 128).sum() > 30 * 10


def test_what_cannot_be_shown_says_why():
    page = page_of([Picture("face", None, None)], [Picture("face", None, PHOTO[:99])], [])
    assert re.search("No image was kept.*cannot be shown.*No sample", page, re.DOTALL)
    assert "nothing to review" in review_page("Review", [])


def test_users_text_stays_text():
    text = '"><i>{{ 007 }}</i>'
    panel = Panel(text, text, [Picture(text, text, PHOTO)])
    page = review_page(text, [Case(text, text, [panel])])
    assert "<i>" not in page
    assert "&#34;&gt;&lt;i&gt;{{ 007 }}" in page


def test_it_does_not_load_matplotlib():
    code = "import sys, idsieve.biometrics.evaluation.review; print('matplotlib' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"

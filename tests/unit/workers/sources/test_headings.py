import pytest

from idsieve.workers.sources import SourceError, list_upload

FILES = {f"{name}.png": b"x" for name in "abc"}


def listed(*rows, **options):
    return list_upload("m.csv", "\n".join(rows).encode(), FILES, **options)


def said(listing):
    assert listing.rejections == []
    return [(one.subject, one.path, one.modality, one.position) for one in listing.entries]


@pytest.mark.parametrize(
    "subject", ["ID", "Employee ID", "patient_no", "Member #", "Student Number", "UID", "MRN"]
)
@pytest.mark.parametrize("file", ["Image", "image_path", "Photo", "Picture file", "FileName"])
def test_everyday_headings(subject, file):
    listing = listed(f"No.,{subject},Name,Household ID,Modality,{file}", "1,007,Zoe,5,palm,a.png")
    assert said(listing) == [("007", "a.png", "palm", None)]
    assert listing.ignored == ["No.", "Name", "Household ID"]


@pytest.mark.parametrize(
    ("heading", "modality", "position"),
    [
        ("Photo", "face", None),
        ("Photo 2", "face", None),
        ("Photo file name", "face", None),
        ("Passport photo", "face", None),
        ("Profile picture", "face", None),
        ("ID photo", "face", None),
        ("Image", "face", None),
        ("face_image", "face", None),
        ("Fingerprint", "finger", None),
        ("Finger 3", "finger", None),
        ("Right index", "finger", "right-index"),
        ('"Right\nindex finger"', "finger", "right-index"),
        ("L. thumb print", "finger", "left-thumb"),
        ("left_ring_path", "finger", "left-ring"),
        ("RI", "finger", "right-index"),
        ("Right slap", "finger", "right-slap"),
        ("Left four fingers", "finger", "left-slap"),
        ("Thumbs", "finger", "thumbs"),
        ("Palm (left)", "palm", "left"),
        ("Right palm photo", "palm", "right"),
    ],
)
def test_a_column_a_trait(heading, modality, position):
    listing = listed(f"ID,Name,{heading},Left little", "1,Zoe,a.png,b.png", "2,Sam,n/a,c.png")
    assert said(listing) == [
        ("1", "a.png", modality, position),
        ("1", "b.png", "finger", "left-little"),
        ("2", "c.png", "finger", "left-little"),
    ]


@pytest.mark.parametrize(
    ("header", "row", "modality", "position"),
    [
        ("ID,Finger,File", "1,Right index,a.png", "finger", "right-index"),
        ("ID,Hand,Finger,Image", "1,Left,Ring,a.png", "finger", "left-ring"),
        ("ID,Type,Side,Image", "1,Palm,Left,a.png", "palm", "left"),
        ("ID,Trait,Image", "1,Left thumb,a.png", "finger", "left-thumb"),
        ("ID,Type,Photo", "1,Staff,a.png", "face", None),
        ("ID,Position,Left ring", "1,Nurse,a.png", "finger", "left-ring"),
        ("ID,File,Fingerprint,Photo", "1,2024/17,yes,a.png", "face", None),
        ("ID,National ID,Photo,Signature", "1,99,a.png,b.png", "face", None),
        ("ID,Link,Photo", "1,example.org/people/1,a.png", "face", None),
        ("ID,subject,modality,path,photo", "9,1,palm,a.png,b.png", "palm", None),
    ],
)
def test_the_cells_tell_what_a_heading_means(header, row, modality, position):
    assert said(listed(header, row)) == [("1", "a.png", modality, position)]


def test_a_side_alone_and_a_column_without_a_heading():
    rows = "ID,Left hand,", "1,a.png,b.png"
    assert said(listed(*rows, modality="palm")) == [("1", "a.png", "palm", "left")]
    assert said(listed(*rows, modality="finger")) == [("1", "a.png", "finger", None)]
    assert listed(*rows, modality="palm").ignored == ["column 3"]


def test_a_photo_is_of_the_given_trait_only_where_it_is_the_one_file():
    assert said(listed("ID,Photo", "1,a.png", modality="palm")) == [("1", "a.png", "palm", None)]
    listing = listed("ID,Photo,Left palm", "1,a.png,b.png", modality="palm")
    assert [(one.file, one.code) for one in listing.rejections] == [
        ("m.csv, line 2, Photo", "other_modality")
    ]


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ("Name,Household ID,Photo", "it has Name, Household ID, Photo. It needs .* Subject, ID"),
        ("ID,Name,Upload", "it has ID, Name, Upload. It needs .* Path, File"),
        ("ID,Patient ID,Photo", r"several columns of ids \(ID, Patient ID\)"),
    ],
)
def test_an_unclear_header_lists_what_it_has_and_what_is_accepted(header, cause):
    with pytest.raises(SourceError, match=cause):
        listed("Register 2024", header, "1,2,a.png")


@pytest.mark.parametrize(
    "filler", ["n/a", "N.A.", "NaN", "UNKNOWN", "null", "-", "???", "TBD", "(blank)", "1003.0"]
)
def test_a_filler_is_nobodys_id(filler):
    listing = listed("ID,Photo", f"{filler},a.png", f"{filler},b.png", "0,c.png")
    assert [(one.subject, one.code) for one in listing.rejections] == [(None, "bad_id")] * 2
    assert filler in listing.rejections[0].error
    assert [entry.subject for entry in listing.entries] == ["0"]

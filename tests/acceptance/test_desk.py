"""Working days at the desk, and what goes wrong in them, in a real Chromium."""

import json
import re
import shutil
import signal
import zipfile
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image, ImageOps
from playwright.sync_api import expect

from idsieve.storage.database import Store
from idsieve.storage.protection.accounts import IDLE_SECONDS
from idsieve.workers.register import Register
from tests.support import faces
from tests.support.browsing import (
    PHONE,
    assert_accessible,
    chromium,
    give,
    press,
    see,
    show_camera,
    sign_in,
    tab,
)
from tests.support.deployment import Node, free_port, wait_for
from tests.support.faults import child, query
from tests.support.languages import write_pseudo_language
from tests.support.people import name
from tests.support.serving import PASSWORD, new_session, serving
from tests.support.traces import found, template_marks

LONG = "Kestrel María de los Ángeles Wolfeschlegelsteinhausenbergerdorffwelchevoralternwaren"
MARKUP = "<img src=x onerror=alert(1)>Kestrel"
PERSONAL = re.compile("Kestrel|P-00|Traceback|request failed", re.IGNORECASE)


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    return tmp_path_factory.mktemp("camera") / "film.y4m"


@pytest.fixture(scope="module")
def browser(film):
    show_camera(film, Image.new("RGB", (480, 480), "grey"))
    with chromium(film) as running:
        yield running


@pytest.fixture(scope="module")
def desk(tmp_path_factory, browser, people):
    """One server. Each test has a gallery of its own, and users who are limited to it."""
    folder = tmp_path_factory.mktemp("desk")
    node = Node(folder, IDSIEVE_LOCALES=str(write_pseudo_language(folder / "locales", "ar")))
    with serving(node) as url:
        yield SimpleNamespace(node=node, url=url)
    assert not PERSONAL.search(node.log.read_text()), node.log.read_text()


@pytest.fixture
def office(request, desk, browser, people):
    gallery, pages = request.node.name[5:40], []
    with ExitStack() as stack:
        client = stack.enter_context(desk.node.client(gallery))

        def enroll(id, person, impression=0, modalities=("palm",), **fields):
            files = {one: people.file(person, impression, one) for one in modalities}
            return client.enroll(id, **files, fields={"name": f"Kestrel {person}"} | fields)

        def as_user(role, **options):
            user = f"{role} {len(pages)} of {gallery}"
            session = new_session(desk.node, user, role, gallery)
            pages.append(stack.enter_context(tab(browser, desk.url, session, **options)))
            pages[-1].user = user
            return pages[-1]

        register = stack.enter_context(Register(desk.node.settings, gallery))
        yield SimpleNamespace(enroll=enroll, as_user=as_user, register=register, client=client)
        assert not [one for page in pages for one in page.addresses if PERSONAL.search(one[:300])]


def actions(office, action):
    return [one for one in office.register.events(-1) if one.action == action]


def make_admin(page, link):
    page.goto("/")
    page.goto(link)
    page.get_by_label("Your name").fill("First Admin")
    type_new_password(page, PASSWORD)
    press(page, "Make the account")


def type_new_password(page, password):
    for label in ("New password", "The same password again"):
        page.get_by_label(label).fill(password)


def give_verdict(page, key):
    expect(page.get_by_role("button", name="Unsure")).to_be_enabled()
    page.keyboard.press(key)


def test_a_clerks_day(office, desk, people, film, tmp_path):
    office.enroll(name(1), 1, name=LONG, site=MARKUP)
    office.enroll(name(2), 2)
    office.enroll(name(3), 2, 1)
    page = office.as_user("clerk")
    page.context.clear_cookies()
    page.goto("/")
    sign_in(page, page.user, "not the password")
    see(page, "The name or the password is wrong")
    assert_accessible(page)
    sign_in(page, page.user)
    see(page, "Who is at the counter?")
    expect(page.get_by_role("navigation").get_by_role("link")).to_have_text(["Counter"])

    # Someone known, by the camera and the keyboard alone. A mirrored palm would not match.
    show_camera(film, Image.open(people.file(1, 1)).resize((480, 480)))
    page.get_by_label("Face").focus()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("c")
    see(page, "Take the picture")
    assert page.locator("video").evaluate("video => getComputedStyle(video).scale") == "-1 1"
    page.keyboard.press("c")
    see(page, "Good")
    page.keyboard.press("i")
    for text in ("Already enrolled", LONG, MARKUP, name(1), "their first visit"):
        see(page, text)
    expect(page.locator("#answer image")).to_have_count(1)
    assert [(one.actor, one.subject) for one in actions(office, "picture")] == [
        (page.user, name(1))
    ]
    assert_accessible(page)
    page.keyboard.press("c")  # the next capture is the next person's
    see(page, "Who is at the counter?")
    see(page, "Good")
    expect(page.locator("#captures li")).to_have_count(1)
    page.keyboard.press("i")
    see(page, "Already seen today")
    page.keyboard.press("n")
    press(page, "Camera off")

    # Someone new, whose first capture fails, and who is given an id that is taken.
    Image.new("L", (128, 128), 90).save(tmp_path / "blank.png")
    give(page, "palm", tmp_path / "blank.png")
    see(page, "Cannot be used: take it again")
    see(page, "blank")
    expect(page.get_by_role("button", name="Identify")).to_be_disabled()
    give(page, "palm", people.file(40))
    expect(page.locator("#captures li")).to_have_count(1)
    press(page, "Identify")
    see(page, "New person")
    assert_accessible(page)
    page.get_by_label("Id", exact=True).fill(name(1))
    page.locator("#answer").get_by_label("Name").fill("Kestrel New")
    press(page, "Enroll with these captures")
    see(page, "Someone is enrolled under this id already")
    assert len(office.register.subject(name(1)).samples) == 1
    press(page, "Make one up")
    press(page, "Enroll with these captures")
    see(page, "Their id is")
    assert office.register.subject(page.locator("[data-echo]").inner_text()).fields == {
        "name": "Kestrel New"
    }

    # Someone who is enrolled twice, by a file that is dropped.
    drop = """bytes => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(bytes)], "scan.png"));
        document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
    }"""
    page.evaluate(drop, list(people.file(2, 2).read_bytes()))
    see(page, "Who is at the counter?")
    press(page, "Identify")
    see(page, "Unsure: compare with the record")
    see(page, "Next step:")
    expect(page.locator("#answer image")).to_have_count(2)
    assert_accessible(page)
    press(page, "Send to a reviewer")
    see(page, "Sent to a reviewer")
    assert office.register.cases.count() == {"duplicate": 1, "search": 1}

    # A mirrored capture must not stay for the next try.
    ImageOps.mirror(Image.open(people.file(1, 2))).save(tmp_path / "mirrored.png")
    give(page, "palm", tmp_path / "mirrored.png")
    press(page, "Identify")
    see(page, "seems mirrored")
    press(page, "Drop these captures")
    expect(page.locator("#captures li")).to_have_count(0)

    page.goto("/account")
    page.get_by_label("Present password").fill(PASSWORD)
    type_new_password(page, "another long phrase")
    press(page, "Change the password")
    see(page, "Saved")
    assert_accessible(page)
    press(page, "Sign out")
    page.wait_for_url("**/sign-in")
    page.go_back()
    expect(page.get_by_role("button", name="Sign in")).to_be_visible()


def test_a_real_face_by_the_camera_on_a_phone(office, data, film):
    for person in (1, 2):
        office.client.enroll(name(person), face=faces.photo(person))
    show_camera(film, faces.photo(1, 3).resize((480, 480)))
    page = office.as_user("clerk", viewport=PHONE, has_touch=True, is_mobile=True)
    page.goto("/")
    for button in ("Turn on the camera", "Take the picture", "Identify"):
        page.get_by_role("button", name=button).tap()
    expect(page.get_by_role("heading", name="Already enrolled")).to_be_in_viewport()
    see(page, name(1))


def test_a_reviewers_day(office, people):
    both = ("finger", "palm")
    office.enroll(name(1), 1, 0, both, name=LONG, born="1990")
    office.enroll(name(2), 1, 1, both, name=MARKUP, born="1990")
    for person in (3, 4):
        office.enroll(name(person), person)
    office.enroll(name(3), 30)
    office.client.search(palm=[people.file(3, 1), people.file(4, 1)], case=True)
    page = office.as_user("reviewer")
    page.goto("/cases")
    kinds = page.locator("tbody td:first-child .note")
    expect(kinds).to_have_text(["Possible duplicate", "Unsure visit", "Held sample"])
    assert_accessible(page)
    page.get_by_role("link", name="Held sample").click()
    expect(kinds).to_have_text(["Held sample"])
    page.get_by_role("link", name="Every kind").click()
    expect(kinds).to_have_count(3)
    press(page, "Take the next case")

    for text in ("Are these two", "Fingerprint: strong likeness", "minutiae are paired", MARKUP):
        see(page, text)
    expect(page.locator(".differs")).to_have_count(1)
    prints = page.locator(".pair").first
    left, right = (prints.locator(f".{side} svg") for side in ("left", "right"))
    assert left.locator("circle").count() == right.locator("circle").count() > 10
    whole = right.get_attribute("viewBox")
    left.press("+")
    left.press("ArrowLeft")
    assert left.get_attribute("viewBox") == right.get_attribute("viewBox") != whole
    page.keyboard.press("o")
    expect(prints.get_by_role("img", name="Overlay")).to_be_visible()
    assert_accessible(page)
    page.get_by_label("Note").fill("same scar, says Kestrel")
    page.keyboard.press("Enter")  # it ends the note, and gives no verdict
    give_verdict(page, "s")
    see(page, "Is the visitor one of these people?")
    assert office.register.subject(name(2)).subject == name(1)
    press(page, "Undo")
    see(page, "The verdict is undone")
    see(page, "same scar, says Kestrel")
    assert office.register.subject(name(2)).subject == name(2)
    assert [one.kind for one in office.register.cases.list() if one.claimed_by] == ["duplicate"]
    page.get_by_label("Id to keep").select_option(name(2))
    press(page, "Same person")

    see(page, "Is the visitor one of these people?")
    expect(page.get_by_role("button", name="Unsure")).to_be_enabled()
    page.keyboard.press("2")
    page.wait_for_url("**with=1*")
    assert_accessible(page)
    second = page.locator("[name=subject]").get_attribute("value")
    give_verdict(page, "s")
    see(page, "Whose sample is this?")
    assert office.register.subject(second).last_matched
    give_verdict(page, "u")
    see(page, "It stays in the queue for someone else")
    expect(kinds).to_have_text(["Held sample"])

    page.get_by_role("link", name="People").click()
    page.get_by_role("searchbox").fill("angeles kestrel")
    page.keyboard.press("Enter")
    see(page, "1 person")
    assert_accessible(page)
    page.get_by_role("link", name=MARKUP).click()
    for text in ("Also enrolled as", "Verdict: same person", "Pictures seen"):
        see(page, text)
    expect(page.get_by_text("Erase")).to_have_count(0)
    office.register.set_fields(name(2), {"born": "1991"})  # someone else, meanwhile
    page.locator("main").get_by_label("Name").fill(LONG)
    press(page, "Save the details")
    see(page, "Saved")
    assert office.register.subject(name(2)).fields == {"name": LONG, "born": "1991"}
    assert_accessible(page)
    page.get_by_role("link", name="Add a sample").click()
    give(page, "finger", people.file(1, 2, "finger"))
    press(page, "Add to this person")
    see(page, "1 sample was stored")
    assert_accessible(page)
    page.get_by_role("link", name="Back to the person").click()
    expect(page.locator(".thumbnails image")).to_have_count(5)
    press(page, "Undo the merge")
    see(page, "The merge is undone")
    assert len(office.register.subject(name(1)).samples) == 2
    page.goto("/cases")
    press(page, "Look for duplicates")
    see(page, "1 person seems to be enrolled more than once")


def test_an_admins_first_day(node, browser, people):
    folder = node.folder / "pictures"
    folder.mkdir()
    rows = ["id,Name,Secret,palm", f"n/a,Kestrel,x,{name(0)}.png", "P-0099,Kestrel,x,missing.png"]
    for person in range(4):
        shutil.copy(people.file(person % 3, person // 3), folder / f"{name(person)}.png")
        rows.append(f"{name(person)},Kestrel {person},x,pictures/{name(person)}.png")
    (node.folder / "people.csv").write_text("\n".join(rows))
    with serving(node) as url, tab(browser, url) as page:
        link = json.loads(node.log.read_text().splitlines()[0])["setup"]

        make_admin(page, "/setup#guess")
        see(page, "This link is wrong or too old")
        assert_accessible(page)
        make_admin(page, link)
        see(page, "Welcome")
        page.goto(link)
        page.wait_for_url("**/sign-in*")
        for path, text in (("/cases", "Nothing to review"), ("/people", "Nobody is enrolled")):
            page.goto(path)
            see(page, text)
        page.goto("/")
        give(page, "palm", people.file(50))
        press(page, "Identify")
        see(page, "Nobody is enrolled here yet")

        page.goto("/admin/import")
        page.get_by_label("The spreadsheet", exact=False).first.set_input_files(
            node.folder / "people.csv"
        )
        page.get_by_label("The folder that holds").set_input_files(folder)
        page.get_by_label("Columns to keep").fill("name")
        press(page, "Import")
        for text in ("not stored: Secret", "some rows were rejected", "1 case needs a reviewer"):
            see(page, text)
        expect(page.locator(".findings tbody tr")).to_contain_text(["missing id", "missing.png"])
        assert_accessible(page)

        page.get_by_role("link", name="Overview").click()
        see(page, "The store is not encrypted")
        expect(page.locator(".tiles dd")).to_have_text(["4", "0", "4", "1"])
        expect(page.locator(".chart rect title")).to_contain_text(["Enrolled: 4", "Opened: 1"])
        assert_accessible(page)
        page.get_by_role("link", name="Workers").click()
        see(page, "The server does the work itself")
        assert_accessible(page)

        page.get_by_role("link", name="Accounts").click()
        form = page.locator("main form", has_text="Add an account")
        form.get_by_label("Name").fill("Second")
        press(page, "Add the account")
        with tab(browser, url) as other:
            other.goto("/")
            sign_in(other, "Second", page.locator("#secret").inner_text())
            see(other, "Who is at the counter?")
            form.get_by_label("For a program").check()
            form.get_by_label("Name").fill("kiosk")
            press(page, "Add the account")
            see(page, "The token kiosk")
            bearer = {"Authorization": f"Bearer {page.locator('#secret').inner_text()}"}
            assert other.request.get("/v1/me", headers=bearer).json()["name"] == "kiosk"
            assert_accessible(page)
            for account in ("Second", "kiosk"):
                page.locator("li", has_text=account).get_by_role("button", name="Remove").click()
                expect(page.locator("li", has_text=account)).to_have_count(0)
            assert other.request.get("/v1/me", headers=bearer).status == 401
            other.reload()
            other.wait_for_url("**/sign-in")

        page.goto("/people")
        page.get_by_role("link", name="Kestrel 1").click()
        with page.expect_download() as download:
            press(page, "Export their data")
        record = json.loads(zipfile.ZipFile(download.value.path()).read("subject.json"))
        assert record["fields"] == {"name": "Kestrel 1"}
        page.get_by_text("Erase this person").click()
        for id, told in ((name(2), "nobody was erased"), (name(1), "cannot reach these copies")):
            page.get_by_label("Type their id").fill(id)
            press(page, "Erase for good")
            see(page, told)
        assert_accessible(page)
        assert not found({b"Kestrel 1", *template_marks(people, 1, 0)}, node.store)
        page.goto("/admin/audit")
        expect(page.locator("tbody tr").first).to_contain_text(
            re.compile("Person erased\\s+Erased")
        )
        assert_accessible(page)
        page.goto("/people/1")
        see(page, "has been erased")
        assert_accessible(page)
    assert not PERSONAL.search(node.log.read_text())


def test_a_denied_camera_says_what_to_do_and_files_still_work(office, people):
    page = office.as_user("clerk", permissions=[])
    page.goto("/")
    press(page, "Turn on the camera")
    see(page, "not allowed to use the camera")
    assert_accessible(page)
    give(page, "palm", people.file(1))
    see(page, "Good")


def test_an_expired_session_hides_the_page_and_loses_no_capture(office, desk, people):
    office.enroll(name(1), 1)
    page = office.as_user("reviewer")

    def expire():
        with Store(desk.node.store) as store, store.write() as db:
            db.execute("UPDATE sessions SET used = used - ?", (IDLE_SECONDS + 1,))

    page.clock.install()
    page.goto("/")
    give(page, "palm", people.file(1, 1))
    expire()
    press(page, "Identify")
    see(page, "Your session has ended")
    page.keyboard.press("Escape")
    page.keyboard.press("Escape")
    expect(page.locator("main")).to_be_hidden()
    assert_accessible(page)
    page.get_by_label("Password").fill(PASSWORD)
    press(page, "Carry on")
    see(page, "Kestrel 1")
    assert len(actions(office, "match")) == 1

    page.clock.fast_forward(1000 * IDLE_SECONDS)  # nobody is at the screen
    expect(page.get_by_text("Kestrel 1")).to_be_hidden()
    expire()
    page.goto("/cases?show=mine")
    sign_in(page, page.user)
    page.wait_for_url("**/cases?show=mine")


def test_a_double_click_and_a_lost_reply_each_make_one_job(office, people):
    office.enroll(name(1), 1)
    page = office.as_user("clerk")
    page.goto("/")
    give(page, "palm", people.file(41))
    page.get_by_role("button", name="Identify").dblclick()
    page.get_by_label("Id", exact=True).fill(name(41))
    page.route("**/counter/enroll*", lambda route: (route.fetch(), route.abort()), times=1)
    press(page, "Enroll with these captures")
    see(page, "The server does not answer")
    page.get_by_role("button", name="Enroll with these captures").dblclick()
    see(page, "Their id is")
    begun = [one.action for one in office.register.events(-1) if one.actor == page.user]
    assert sorted(set(begun)) == ["enroll", "no_match", "search", "sign in"]
    assert (begun.count("search"), begun.count("enroll")) == (1, 2)  # the job, and its subject


def test_two_reviewers_on_one_case(office):
    for person in range(4):
        office.enroll(name(person), person // 2, person % 2)
    first, second = office.as_user("reviewer"), office.as_user("reviewer")
    likeliest, other = (one.case for one in office.register.cases.list())
    second.goto(f"/cases/{likeliest}")
    first.goto("/cases")
    press(first, "Take the next case")
    see(first, "Give up my claim")
    press(second, "Different people")
    see(second, "Someone else is working on this case")
    first.get_by_role("button", name="Same person").dblclick()
    see(first, f"Case {likeliest}: same person")
    press(second, "Different people")
    see(second, "Another verdict says otherwise, so nothing was recorded")
    verdicts = office.register.cases.show(likeliest).verdicts
    assert [(one.by, one.verdict) for one in verdicts] == [(first.user, "same")]

    # The first now holds the other case, which takes two opinions. The second's is blind.
    office.register.configure(second_opinion=True)
    second.goto(f"/cases/{other}")
    see(second, f"{first.user} is working on this case")
    expect(second.get_by_role("button", name="Same person")).to_have_count(0)
    first.get_by_label("Note").fill("a telling note")
    press(first, "Same person")
    see(first, "Another reviewer must give theirs")
    second.reload()
    see(second, "One reviewer has given an opinion")
    assert "a telling note" not in second.content()
    press(second, "Same person")
    see(second, f"Case {other}: same person")


def test_a_stopped_worker_is_named_and_the_search_goes_on_when_it_is_back(node, browser, people):
    port, node.env["IDSIEVE_FROZEN_SECONDS"] = free_port(), "600"  # or `up` would replace it
    node.run("enroll", "--subject", name(1), "--palm", people.file(1))
    with node.up("--http", port, "--concurrency", 1) as up:
        wait_for(lambda: "/setup#" in node.log.read_text())
        url, session = f"http://127.0.0.1:{port}", new_session(node, "admin", "admin")
        with tab(browser, url, session) as page, tab(browser, url, session) as health:
            page.goto("/")
            give(page, "palm", people.file(1, 1))
            with stopped(child(up, "worker search")):
                press(page, "Identify")
                see(page, "A worker has stopped. Tell an admin")
                assert_accessible(page)
                health.goto("/admin/workers")
                see(health, "No search worker takes work")
            see(page, "Already enrolled")
            health.reload()
            see(health, "The workers are running")
    assert query(node, "SELECT count(*) FROM jobs WHERE kind = 'search'") == [(1,)]


@contextmanager
def stopped(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def test_every_word_is_translated_and_the_page_turns_right_to_left(office, people):
    for impression in (0, 1):
        office.enroll(f"00{impression}", 1, impression, ("finger",), name="1")
    page = office.as_user("admin", locale="ar-EG")
    (case,) = office.register.cases.list()
    english = """() => {
        const untranslated = "[lang=en], bdi, kbd, noscript, .brand";
        document.querySelectorAll(untranslated).forEach(one => one.remove());
        const named = [...document.querySelectorAll("[aria-label], [placeholder], [data-confirm]")];
        const hidden = named.flatMap(one => [one.ariaLabel, one.placeholder, one.dataset.confirm]);
        return [document.body.textContent, ...hidden].join(" ").match(/[a-z]{2,}/gi);
    }"""
    paths = ["", "cases", f"cases/{case.case}", "people", "people/0", "people/0/samples", "account"]
    for path in [*paths, "admin", "admin/import", "admin/workers", "admin/audit", "sign-in", "x"]:
        page.goto(f"/{path}")
        if not path:
            give(page, "finger", people.file(1, 2, "finger"))
            page.keyboard.press("i")
            expect(page.locator("#answer .outcome")).to_be_visible()
        expect(page.locator("main .waiting")).to_have_count(0)
        expect(page.locator("html")).to_have_attribute("dir", "rtl")
        assert page.evaluate(english) is None, path


def test_a_report_shows_prints_in_line_with_no_script(office, desk, browser, people, tmp_path):
    for impression in (0, 1):
        office.enroll(name(impression), 1, impression, ("finger",))
    here = "--gallery", office.register.gallery, "--report", tmp_path
    desk.node.run("search", "--finger", people.file(1, 2, "finger"), *here)
    with tab(browser, "file://") as page:
        page.goto((tmp_path / "search.html").as_uri())
        see(page, "Fingerprint: strong likeness")
        last = page.locator(".pair").last  # whose probe is drawn by reference to the first's
        last.get_by_role("checkbox", name="Overlay").check()
        last.get_by_role("img", name="Overlay").screenshot(path=tmp_path / "overlay.png")
        red, _, blue = np.asarray(Image.open(tmp_path / "overlay.png").convert("RGB"), int).T
        assert (red - blue > 60).mean() > 0.01 and (blue - red > 60).mean() > 0.01
        assert_accessible(page)


def test_the_demo_opens_on_waiting_cases_with_no_download(node, browser):
    node.env |= {"IDSIEVE_MODELS": str(node.folder / "models"), "TMPDIR": str(node.folder)}
    with node.process("demo", "--desk", "--json") as demo:
        wait_for(lambda: '"setup"' in node.log.read_text() or demo.poll() is not None, 600)
        told = json.loads(node.log.read_text().splitlines()[-1])
        with tab(browser, told["url"]) as page:
            make_admin(page, told["setup"])
            see(page, "Welcome")
            give(page, "finger", next(node.folder.glob("*/visitors/enrolled-finger.png")))
            press(page, "Identify")
            see(page, "Already enrolled")
            page.get_by_role("link", name="Cases").click()
            for kind in ("Possible duplicate · 2", "Held sample · 1", "Unsure visit · 1"):
                see(page, kind)
    assert [path.name for path in node.folder.rglob("*") if path.is_file()] == [node.log.name]

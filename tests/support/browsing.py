"""A real Chromium with its fake camera, and what people do at the desk."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from axe_playwright_python.sync_playwright import Axe
from PIL import Image
from playwright.sync_api import Browser, Page, expect, sync_playwright

from idsieve.web.site import COOKIE
from tests.support.serving import PASSWORD

WAIT_MS = 180_000  # the first use of a matcher compiles it
PHONE, LAPTOP = {"width": 390, "height": 844}, {"width": 1366, "height": 768}

expect.set_options(timeout=WAIT_MS)


@contextmanager
def chromium(film: Path) -> Iterator[Browser]:
    """Its camera plays the file `film`, as it is when the camera is turned on."""
    camera = ["--use-fake-device-for-media-stream", f"--use-file-for-fake-video-capture={film}"]
    with sync_playwright() as playwright:
        found = shutil.which("chromium")
        which = {"executable_path": found} if found else {"channel": "chromium"}
        arguments = [*camera, "--deny-permission-prompts", "--disable-gpu"]
        with playwright.chromium.launch(args=arguments, **which) as browser:
            yield browser


def show_camera(film: Path, image: Image.Image) -> None:
    """Write a film of one frame, in the format Y4M."""
    light, *colours = image.convert("YCbCr").split()
    planes = light.point(lambda level: 16 + level * 219 / 255), *(c.reduce(2) for c in colours)
    header = f"YUV4MPEG2 W{image.width} H{image.height} F2:1 Ip A1:1 C420jpeg\nFRAME\n"
    film.write_bytes(header.encode() + b"".join(plane.tobytes() for plane in planes))


@contextmanager
def tab(browser: Browser, url: str, session: str | None = None, **options) -> Iterator[Page]:
    """It fails on a script's error, a breach of the policy, or a request to another host."""
    options = {"viewport": LAPTOP, "permissions": ["camera"], "locale": "en-US"} | options
    with browser.new_context(base_url=url, **options) as context:
        context.set_default_timeout(WAIT_MS)
        if session:
            context.add_cookies([{"name": COOKIE, "value": session, "url": url}])
        page, faults = context.new_page(), []
        page.addresses = []
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: page.addresses.append(request.url))
        page.on("dialog", lambda dialog: dialog.accept())
        yield page
        assert not faults
        assert all(one.startswith((url, "data:", "blob:")) for one in page.addresses)


def sign_in(page: Page, name: str, password: str = PASSWORD) -> None:
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(password)
    press(page, "Sign in")


def press(page: Page, name: str) -> None:
    page.get_by_role("button", name=name).first.click()


def see(page: Page, text: str) -> None:
    expect(page.get_by_text(text).filter(visible=True).first).to_be_visible()


def give(page: Page, modality: str, file: Path) -> None:
    """Choose a file at the counter, and wait until it has been checked."""
    page.locator(f"[name=modality][value={modality}]").check()
    with page.expect_response("**/counter/check*"):
        page.locator("#files").set_input_files(file)
    expect(page.locator("#captures [aria-busy]")).to_have_count(0)


def assert_accessible(page: Page) -> None:
    """No serious finding of axe, and nothing that is wider than a phone."""
    found = Axe().run(page).response["violations"]
    serious = [one for one in found if one["impact"] in ("serious", "critical")]
    assert not [(one["id"], one["nodes"][0]["html"]) for one in serious], page.url
    size = page.viewport_size
    page.set_viewport_size(PHONE)
    assert page.evaluate("() => document.documentElement.scrollWidth") <= PHONE["width"], page.url
    page.set_viewport_size(size)

"""The report as a user meets it: in Chromium, from disk, with no network."""

import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from tests.report.folders import ODD_NAME, made_up
from uvos.io.clips import Clip
from uvos.report.page import render_report
from uvos.report.run import Cost, Video

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")

DAY = 86_400
# It starts late, and has a gap that its overlay shortens.
YARD_TIMES = [100 + frame / 4 + DAY * (frame >= 40) for frame in range(60)]
SHOWN_FRAME = """(video) => {
  const context = new OffscreenCanvas(1, 1).getContext("2d");
  context.drawImage(video, 0, 0, 1, 1);
  return Math.round(context.getImageData(0, 0, 1, 1).data[1] / 4);
}"""


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        flags = [
            "--disable-gpu",
            "--disable-quic",
            "--allow-file-access-from-files",
        ]  # The last: to read pixels.
        yield driver.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


@pytest.fixture
def visit(browser):
    """Opens a folder's report. The test fails on a script's error, a dialog or a request to the network."""
    context, faults = browser.new_context(offline=True), []
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("dialog", faults.append)
    context.on(
        "request", lambda request: request.url.startswith(("file:", "data:")) or faults.append(request)
    )

    def visit(results, place=""):
        page = context.new_page()
        page.goto((results / "report.html").as_uri() + place)
        return page

    yield visit
    context.close()
    assert not faults


def written(results, videos, methods=("m",), scores=None):
    page = render_report(results, methods, videos, [Cost("flow", 1, 90)], scores or {}, answers=results)
    (results / "report.html").write_text(page, "utf-8")
    return results


@pytest.fixture(scope="module")
def cameras(tmp_path_factory):
    root, both = tmp_path_factory.mktemp("cameras") / "Ann's results", ("m", "other")
    visits = [(102, 104, "person", 0.95), (105, 109, "vehicle", 0.6), (DAY + 112, DAY + 114, "person", 0.7)]
    yard = made_up(root, "yard", YARD_TIMES, visits, both, overlay=True)
    odd = made_up(root, ODD_NAME, range(9), [(2, 5, "animal", 0.8)], overlay=True)
    dashed = made_up(root, "-gate", range(9), [(2, 5, "person", 0.9)])
    empty = made_up(root, "night", range(9), [])
    doubtful = replace(made_up(root, "fog", range(9), []), doubtful={"m": [0.4]})
    failed = Video(Clip("broken", root), error="no video stream")
    return written(root, [yard, odd, dashed, empty, doubtful, failed], both)


def expect_frame(page, frame):
    page.wait_for_function(
        f"({SHOWN_FRAME})(document.querySelector('#player video')) == {frame}", timeout=9000
    )


def hold_still(page):
    """The overlay still plays, but stays on the frame at which it started."""
    page.locator("#player video").evaluate("video => video.defaultPlaybackRate = video.playbackRate = 0")


def arguments(page, title):
    """What a shell makes of a command."""
    command = page.locator(".command", has_text=title).locator("code").text_content()
    script = f"uvos() {{ printf '%s\\0' \"$@\"; }}; {command}"
    return subprocess.check_output(["sh", "-c", script], text=True).split("\0")[:-1]


def test_search_and_filters_narrow_the_gallery(visit, cameras):
    page = visit(cameras)
    names = page.locator("#gallery b")
    expect(names).to_have_text(["yard"] * 3 + [ODD_NAME, "-gate"])
    expect(page.locator("#gallery img").first).to_have_js_property("naturalWidth", 160)
    page.get_by_role("searchbox").fill("YARD pers")
    expect(names).to_have_text(["yard"] * 2)
    page.get_by_role("searchbox").clear()
    page.locator("[name=kind]").select_option("person")
    expect(names).to_have_text(["yard", "yard", "-gate"])
    page.get_by_role("slider").fill("0.9")
    expect(names).to_have_text(["yard", "-gate"])
    page.locator("[name=method]").select_option("other")
    expect(page.locator("#event-count")).to_have_text("1 of 3 events in 1 video")


def test_failed_doubtful_and_empty_videos_are_a_click_away(visit, cameras):
    page = visit(cameras)
    for status, row in {"failed": "no video stream", "doubtful": "0.40", "empty": "night"}.items():
        page.get_by_role("link", name=f"1 {status}").click()
        expect(page.locator("#videos tbody tr")).to_have_count(1)
        expect(page.locator("#videos tbody tr")).to_contain_text(row)
        page.locator("#videos a").click()
        expect(page.locator("#view-video")).to_contain_text(row)


def test_a_click_plays_the_overlay_from_that_moment(visit, cameras):
    page = visit(cameras)
    hold_still(page)
    page.locator("#gallery a").nth(2).click()
    expect_frame(page, 48)
    expect(page.locator("#player video")).to_have_js_property("paused", False)
    expect(page.locator("#now")).to_contain_text("24:01:52.00 /")
    page.get_by_label("Previous event").click()
    expect_frame(page, 20)
    bar = page.locator(".object", has_text="2 vehicle").locator(".bars")
    bar.click(position={"x": 0.53 * bar.bounding_box()["width"], "y": 5})
    expect_frame(page, 28)
    page.locator("#paths [data-id='1'] circle").click()
    expect_frame(page, 16)
    expect(page.locator("#backdrop video")).to_have_js_property("videoWidth", 160)  # It has no strip.


def test_the_commands_name_what_is_selected_and_survive_a_shell(visit, cameras):
    page, options = visit(cameras), ["--results", str(cameras), "--method", "m"]
    hold_still(page)
    page.locator("#gallery a").nth(1).click()
    page.get_by_label("Select 2 vehicle").check()
    page.keyboard.press(".")
    expect_frame(page, 21)
    assert arguments(page, "Split") == ["edit", "yard", "split", "2", "--at", "105.25", *options]
    page.get_by_label("Call it").fill("farmer's van")
    assert arguments(page, "Set its kind") == ["edit", "yard", "kind", "2", "farmer's van", *options]
    page.get_by_label("Select 1 person").check()
    assert arguments(page, "Merge") == ["edit", "yard", "merge", "2", "1", *options]
    assert arguments(page, "Swap") == ["edit", "yard", "swap", "2", "1", "--at", "105.25", *options]

    page.go_back()
    page.locator("#gallery a").nth(3).click()
    expect(page.locator("#video-name")).to_have_text(ODD_NAME)
    expect_frame(page, 2)
    page.get_by_label("Select 1 animal").check()
    assert arguments(page, "Drop") == ["edit", ODD_NAME, "drop", "1", *options]
    page.keyboard.press("n")
    assert arguments(page, "Undo") == ["edit", *options, "--", "-gate", "undo"]
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.get_by_label("Copy: Undo").click()
    expect(page.get_by_label("Copy: Undo")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == page.locator(".command code").text_content()


def test_the_keyboard_alone_leads_to_an_event_and_back(visit, cameras):
    page = visit(cameras)
    hold_still(page)
    page.keyboard.type("/yard")
    for _ in range(5):
        page.keyboard.press("Tab")
    expect(page.locator("#gallery a").first).to_be_focused()
    page.keyboard.press("Enter")
    expect_frame(page, 8)
    for key, frame in ("n", 20), (",", 19), ("n", 20), ("n", 48), ("p", 20):
        page.keyboard.press(key)
        expect_frame(page, frame)
    page.keyboard.press("Escape")
    expect(page.locator("#gallery a").first).to_be_focused()


def test_every_view_fits_a_phone_and_follows_dark_mode(visit, cameras):
    page = visit(cameras)
    page.set_viewport_size({"width": 320, "height": 640})
    for link in [*page.locator("nav a").all()[::-1], page.locator("#gallery a").nth(3)]:
        link.click()
        page.wait_for_function("new Promise((done) => requestAnimationFrame(() => done(true)))")
        assert page.evaluate("document.documentElement.scrollWidth") <= 320
    for scheme, is_light in ("light", True), ("dark", False):
        page.emulate_media(color_scheme=scheme)
        red = page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]")
        assert (int(red) > 128) == is_light


def test_scores_sort_and_the_worst_frame_is_a_click_from_the_overlay(visit, run):
    results, videos = run
    page = visit(written(results, videos, scores={"m": results / "scores/m"}))
    for order in ["83.3", "100.0", ""], ["100.0", "83.3", ""]:  # With no events, it opens on the videos.
        page.get_by_role("button", name="m J&F").click()
        expect(page.locator("#videos td:nth-child(5)")).to_have_text(order)
    page.get_by_role("link", name="Scores").click()
    page.get_by_role("link", name="1: J 0.0").click()
    expect(page.locator("#player video")).to_have_js_property("videoWidth", 160)
    assert int(24 * page.locator("#player video").evaluate("video => video.currentTime")) == 1
    expect(page.locator("#view-video img")).to_have_count(1 + 6 + 4)  # background, worst frames, stages
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth)")


def test_two_thousand_videos_all_have_pictures_in_a_small_page(visit, run, tmp_path):
    strip = shutil.copy(run[0] / "0.strip", tmp_path / "a.strip")
    videos = [
        made_up(tmp_path, f"cam{n}", range(9), [(2, 5, "person", 0.9)], strip=strip) for n in range(2000)
    ]
    page = visit(written(tmp_path, videos))
    assert (tmp_path / "report.html").stat().st_size < 4e6
    assert page.locator("body *:not(script)").count() < 4000
    page.locator("#more-events").click()
    expect(page.locator("#gallery a")).to_have_count(120)
    page.get_by_role("searchbox").fill("cam1999")
    page.locator("#gallery a").click()
    expect(page.locator("#backdrop img")).to_have_js_property("naturalWidth", 160)
    expect(page.locator("#strip figcaption")).to_have_text(["frame", "flow", "objectness", "result"])


def test_a_few_seconds_within_a_day_can_be_hit_and_zoomed_in_on(visit, tmp_path):
    starts = [*range(0, 30_000, 100), DAY // 2]
    video = made_up(tmp_path, "day", np.arange(0, DAY, 2.0), [(at, at + 6, "person", 0.9) for at in starts])
    page = visit(written(tmp_path, [video]), "#video=day")
    track = page.locator(".events .track")
    track.click(position={"x": track.bounding_box()["width"] / 2 + 4, "y": 9})
    expect(page.locator("#now")).to_have_text("12:00:00.00 / 24:00:00.00")
    page.keyboard.type("++")
    expect(page.locator(".object")).to_have_text(["301 person"])
    expect(page.locator("#paths g")).to_have_count(1)
    page.keyboard.press("p")
    expect(page.locator("#now")).to_contain_text("8:18:20.00 /")
    expect(page.locator(".object")).to_have_text(["300 person"])

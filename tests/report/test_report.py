import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image

from uvos.cues.fields import pack_flow
from uvos.demo.scene import Actor, Scene, line
from uvos.io.cache import CacheReader, writing
from uvos.io.clips import Clip
from uvos.io.decode import probe
from uvos.io.fingerprints import Snapshot
from uvos.io.footage import FrameSettings
from uvos.io.frames import write_frame
from uvos.io.masks import write_mask
from uvos.outputs.manifest import Part
from uvos.outputs.publish import publish
from uvos.outputs.settings import OutputSettings
from uvos.report.page import MOST_DETAILED_VIDEOS, render_report
from uvos.report.run import Cost, Video
from uvos.report.strip import save_strip
from uvos.scoring.sequence import score_sequence
from uvos.scoring.summary import combine

ODD_NAME = "=<img src=x onerror=alert(1)> \"#?%'{{7}}"
COSTS = [Cost("flow", 1, 90), Cost("flow", 2, 120), Cost("features", 9, 700)]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Two clips that a made-up method gets right, but for frame 1 of the second; and one that failed."""
    root, videos = tmp_path_factory.mktemp("report"), []
    pictures, masks = Scene(
        [Actor("car", 0.4, line((0.3, 0.7), (0.6, 0.7), 6), label=1)], 6, (90, 160)
    ).clip()
    for index, name in enumerate(["plain", ODD_NAME]):
        clip, truth, cache = Clip(name, root / f"in{index}"), root / f"truth{index}", root / f"{index}.h5"
        clip.path.mkdir(), truth.mkdir()
        with writing(cache) as out:
            for t, (rgb, labels) in enumerate(zip(pictures, masks, strict=True)):
                Image.fromarray(rgb).save(clip.path / f"{t}.png")
                write_mask(truth / f"{t}.png", labels, 1)
                write_frame(out, t, rgb)
                out.put("forward", t, pack_flow(np.dstack([labels, labels])[::2, ::2]))
                out.put("view_objectness", t, (255 * labels[::4, ::4]).astype(np.uint8))
                out.put("labels", t, labels * ((index, t) != (1, 1)))
                out.put("confidence", t, np.array([[1, 0.9]], np.float32))
        reader, footage = CacheReader({range(6): cache}), probe(clip.path, FrameSettings())
        source, outputs = Snapshot(path=clip.path), OutputSettings(masks=["png", "zip"][index])
        found = publish(root, "m", name, source, Part(footage=footage), reader, reader, outputs).objects
        save_strip(root / f"{index}.json", {"frames": reader}, footage.names)
        cache.unlink()
        videos.append(Video(clip, footage, {"m": found}, {"m": root / f"{index}.json"}, truth, length=6))
    scores = [score_sequence(root / "masks/m" / v.clip.name, v.truth, "own", v.clip.name) for v in videos]
    combine(scores, "own labels").write(root / "scores/m")
    return root, [*videos, Video(Clip("broken", root / "broken.mp4"), error="broken.mp4: <truncated>")]


def report(results, videos):
    scored = any(video.truth for video in videos) and (results / "scores/m").exists()
    return render_report(
        results, ["m"], videos, COSTS, {"m": results / "scores/m"} if scored else {}, note="Drawn clips."
    )


def cells(page, table):
    body = re.search(f'id="{table}".*?<tbody>(.*?)</tbody>', page, re.S)[1]
    rows = [re.findall("<td.*?>(.*?)</td>", row) for row in body.split("</tr>")[:-1]]
    return [[html.unescape(re.sub("<.*?>", "", text)) for text in row] for row in rows]


def test_the_report_shows_scores_failures_costs_and_the_worst_frame(run):
    page = report(*run)
    assert cells(page, "videos") == [
        ["plain", "6", "160×90", "1", "100.0", ""],  # noqa: RUF001
        [ODD_NAME, "6", "160×90", "1", "83.3", ""],  # noqa: RUF001
        ["broken", "", "", "", "", "failed"],
    ]
    assert cells(page, "methods")[0][:4] == ["m", "2", "2", "91.7"]
    assert cells(page, "stages")[0] == ["flow", "2", "3.0", "25.0", "120"]
    assert "broken.mp4: &lt;truncated&gt;" in page and "<img src=x" not in page
    lowest = page.split("<article")[1]
    assert "1: J 0.0" in lowest and 'points="0.00,0.0 20.00,100.0 40.00,0.0' in lowest
    assert re.findall('alt="(.*?)"', lowest)[6:] == ["frame", "flow", "objectness", "result"]
    assert not re.search(r"https?:|url\(|@import", page)


def test_without_truth_it_charts_what_was_found(run):
    results, [video, *_] = run
    page = report(results, [Video(video.clip, video.footage, video.objects, video.strips)])
    assert "Nothing was scored" in page and "91.7" not in page
    assert "Share of the frame" in page and "<video" in page and 'alt="flow"' in page


@pytest.mark.parametrize(("separator", "encoding"), [(",", "utf-8-sig"), (";", "cp1252"), ("\t", "utf-16")])
def test_a_table_that_a_spreadsheet_saved_costs_only_the_chart(run, tmp_path, separator, encoding):
    results, [video, *_] = run
    shutil.copytree(results / "objects", tmp_path / "objects")
    table = tmp_path / "objects/m/plain.csv"
    table.write_text(table.read_text().replace(",", separator), encoding)
    page = report(tmp_path, [Video(video.clip, video.footage, video.objects, video.strips)])
    assert 'alt="flow"' in page and "Share of the frame" not in page


def test_a_run_in_which_everything_failed(run, tmp_path):
    assert "1 video failed" in report(tmp_path, run[1][2:])


def test_a_thousand_clips_are_all_listed_but_few_pictured(run, tmp_path):
    first = run[1][0]
    videos = [
        Video(Clip(str(n), tmp_path), first.footage, {"m": n // 990}, first.strips) for n in range(1000)
    ]
    page = report(tmp_path, videos)
    assert [row[-1] for row in cells(page, "videos")] == ["no moving object"] * 990 + [""] * 10
    assert page.count("<article") == MOST_DETAILED_VIDEOS and "<h3>999</h3>" in page
    assert len(page) < 2_000_000


def test_published_figures_stand_only_beside_the_whole_benchmark(run, tmp_path):
    results, videos = run
    shutil.copytree(results / "scores", tmp_path / "scores")
    assert "as published" not in report(tmp_path, videos)
    summary = tmp_path / "scores/m/summary.csv"
    summary.write_text(summary.read_text().replace("own labels,own", "DAVIS 2016 val,davis2016"))
    assert any(
        "as published" in row[0] and "80.4" in row for row in cells(report(tmp_path, videos), "methods")
    )


INSPECT = """<script>
addEventListener("load", () => {
  const sorted = () => {
    document.querySelectorAll("#videos th button")[4].click();
    return [...document.querySelectorAll("#videos tbody tr")].map((row) => row.cells[4].textContent);
  };
  const widths = [...document.querySelectorAll("video")].map((video) => video.videoWidth);
  const pictures = [...document.images].filter((image) => image.naturalWidth).length;
  document.title = JSON.stringify([sorted(), sorted(), widths, pictures, document.images.length]);
});
</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_in_a_browser_it_sorts_and_loads_its_videos_from_disk(run, tmp_path):
    results, videos = run
    (results / "inspected.html").write_text(report(results, videos) + INSPECT)
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --dump-dom" + " --no-sandbox" * (os.geteuid() == 0)
    command = [
        "chromium",
        *flags.split(),
        f"--user-data-dir={tmp_path}",
        (results / "inspected.html").as_uri(),
    ]
    page = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    seen = json.loads(re.search("<title>(.*?)</title>", page)[1])
    assert seen == [["83.3", "100.0", ""], ["100.0", "83.3", ""], [160, 160], 20, 20]

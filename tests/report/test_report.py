"""What is written. What a user can do with it is in test_browser.py."""

import html
import json
import re
import shutil
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from tests.report.folders import ODD_NAME, made_up
from uvos.report.page import render_report
from uvos.report.paths import read_trajectories
from uvos.report.run import Cost

COSTS = [Cost("flow", 1, 90), Cost("flow", 2, 120), Cost("features", 9, 700)]


def report(results, videos):
    scored = any(video.truth for video in videos) and (results / "scores/m").exists()
    return render_report(
        results, ["m"], videos, COSTS, {"m": results / "scores/m"} if scored else {}, note="Drawn clips."
    )


def cells(page, table):
    body = re.search(f'id="{table}".*?<tbody>(.*?)</tbody>', page, re.S)[1]
    rows = [re.findall("<td.*?>(.*?)</td>", row) for row in body.split("</tr>")[:-1]]
    return [[html.unescape(re.sub("<.*?>", "", text)) for text in row] for row in rows]


def runs(page):
    return [json.loads(text)["runs"].get("m") for text in re.findall('class="record">(.*?)</script>', page)]


def test_the_report_shows_scores_failures_costs_and_the_worst_frame(run):
    page = report(*run)
    assert cells(page, "videos") == [
        ["plain", "6", "160×90", "1", "100.0", ""],  # noqa: RUF001
        [ODD_NAME, "6", "160×90", "1", "83.3", ""],  # noqa: RUF001
        ["broken", "", "", "", "", "failed: broken.mp4: <truncated>"],
    ]
    assert cells(page, "methods")[0][:4] == ["m", "2", "2", "91.7"]
    assert cells(page, "stages")[0] == ["flow", "2", "3.0", "25.0", "120"]
    assert "broken.mp4: &lt;truncated&gt;" in page and "<img src=x" not in page
    lowest = page.split("<article")[1]
    assert "1: J 0.0" in lowest and re.findall('alt="(.*?)"', lowest) == ["found", "truth"] * 3
    assert [j for _, j in runs(page)[1]["j"]] == [100, 0, 100, 100, 100, 100]
    assert list(runs(page)[1]["strip"]["pictures"]) == ["frame", "flow", "objectness", "result"]
    assert not re.search(r"https?:|url\(|@import", page)


def test_without_truth_or_tables_it_shows_what_was_found(run):
    results, [video, *_] = run
    page = report(results, [replace(video, truth=None)])
    assert "Nothing was scored" in page and "91.7" not in page.split("<script")[0]
    [found] = runs(page)[0]["objects"]
    assert (found["confidence"], found["spans"]) == (0.9, [[0, pytest.approx(5 / 24, abs=1e-6)]])


@pytest.mark.parametrize(("separator", "encoding"), [(";", "cp1252"), ("\t", "utf-16")])
def test_a_table_that_a_spreadsheet_saved_costs_only_the_paths(tmp_path, separator, encoding):
    video = made_up(tmp_path, "a", range(9), [(2, 5, "person", 0.9)])
    table = tmp_path / "objects/m/a.csv"
    table.write_text(table.read_text().replace(",", separator), encoding)
    [found] = runs(render_report(tmp_path, ["m"], [video], [], {}, answers=tmp_path))[0]["objects"]
    assert (found["kind"], found["spans"], found["paths"]) == ("person", [[2, 5]], [])


def test_a_run_in_which_everything_failed(run, tmp_path):
    assert "1 failed" in report(tmp_path, run[1][2:])


def test_a_long_table_is_thinned_in_flat_memory_and_keeps_every_absence(tmp_path):
    times = [*range(10_000), *range(10_500, 20_000), 30_000]
    table = tmp_path / "a.csv"
    rows = (f"{time:060d},{time},7,{time % 100},{time // 100},0.5\n" for time in times)
    table.write_text("frame,time,object,centroid_x,centroid_y,confidence\n" + "".join(rows))
    tracemalloc.start()
    [trajectory] = read_trajectories(table, points=100, gap=1.5).values()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [(each[0][0], each[-1][0]) for each in trajectory.stretches] == [
        (0, 9999),
        (10_500, 19_999),
        (30_000,) * 2,
    ]
    time, x, y = np.concatenate(trajectory.stretches).T
    assert 50 < len(time) < 150 and np.array_equal(time, 100 * y + x) and peak < table.stat().st_size / 3


def test_published_figures_stand_only_beside_the_whole_benchmark(run, tmp_path):
    results, videos = run
    shutil.copytree(results / "scores", tmp_path / "scores")
    assert "as published" not in report(tmp_path, videos)
    summary = tmp_path / "scores/m/summary.csv"
    summary.write_text(summary.read_text().replace("own labels,own", "DAVIS 2016 val,davis2016"))
    assert any(
        "as published" in row[0] and "80.4" in row for row in cells(report(tmp_path, videos), "methods")
    )

"""A report is one safe, self-contained page, whose numbers are the dataset's."""

import html
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

import butfor as bf
from butfor.cli import main
from butfor.visualization.report.divergence import divergences
from tests.render.studio import generate

MARKUP = '</title><img id="planted" src="x"><script>document.title = "ran"</script>{{ 7 * 7 }} $x_$ & Größe'

# Opens the report in a frame, and once its pictures and videos have loaded, writes down what the browser made of it.
INSPECTOR = """<iframe src="report.html" width="1200" height="3000" onload="inspect(this.contentDocument)"></iframe>
<script>
function inspect(page) {
  const all = (selector, read) => [...page.querySelectorAll(selector)].map(read);
  document.body.textContent = JSON.stringify({
    title: page.title,
    text: page.body.textContent,
    planted: all("#planted, script", each => each.tagName),
    sources: all("[src], [href]", each => (each.src || each.href).slice(0, 5)),
    images: Object.fromEntries(all("img", each => [each.alt, each.naturalWidth])),
    videos: all("video", each => [each.videoWidth, each.duration]),
    invalid: all("#invalid tr", row => [...row.cells].map(cell => cell.textContent.trim())),
    overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
  });
}
</script>"""


@bf.scene(duration=0.3, fps=10)
def drift(s, label: str = ""):
    s.gravity = (0, 0, 0)
    s.tilt = bf.hidden(bf.Uniform(0, 1))
    s["größe"] = s.tilt + bf.Uniform(0, 1)
    s.puck = bf.Body(bf.Sphere(0.1), velocity=(s["größe"], 0, 0))
    s.post = bf.Body(bf.Sphere(0.1), position=(0, 1, 0))
    s.reach = bf.final(s.puck.position.x)
    s.crossed = bf.first_time(s.puck.position.x > 0.3)


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """In the last arm, the groups in which the puck is fast are invalid."""
    folder = tmp_path_factory.mktemp("report")
    arms = ["größe=Uniform(0,2)", "puck.velocity.y=-2@0.1", "puck.position=(0,where(größe>1,1,0),0)@0.2"]
    scene = replace(drift(label=MARKUP), name=MARKUP, description=MARKUP)
    with pytest.raises(bf.RunError, match="invalid"):
        generate(folder, scene, groups=40, shard_size=32, do=arms)
    return bf.load(folder)


@pytest.fixture(scope="module")
def page(dataset, tmp_path_factory):
    if not shutil.which("chromium") and "CI" not in os.environ:
        pytest.skip("opening the report needs Chromium: apt-get install chromium")
    folder = tmp_path_factory.mktemp("page")
    bf.report(dataset.folder, folder / "report.html")
    (folder / "inspector.html").write_text(INSPECTOR)
    offline = ["--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--allow-file-access-from-files", *offline]
    command = ["chromium", *flags, f"--user-data-dir={folder}/profile", "--dump-dom", folder / "inspector.html"]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=180, check=True).stdout
    return json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1]))


def test_a_browser_shows_every_picture_and_video_from_the_one_file(page):
    assert set(page["sources"]) == {"data:"} and not page["overflows"]
    assert all(page["images"].values())
    charts = {"the causal graph", "divergence", "reach", "crossed happens", "tilt", "größe", "reach against größe"}
    assert charts <= set(page["images"])
    assert [(width > 3 * 256, round(seconds, 1)) for width, seconds in page["videos"]] == [(True, 0.4)] * 3


def test_names_stay_text(page):
    assert not page["planted"] and page["title"].startswith(MARKUP)
    assert page["text"].count(MARKUP) == 3, "as the name, the description and an option"


def test_invalid_rollouts_are_counted_by_arm(page, dataset):
    fast = int((dataset["observational/variables/größe"] > 1).sum())
    assert 0 < fast < 40
    assert [row[2] for row in page["invalid"][1:]] == ["0", "0", "0", str(2 * fast)]


def test_divergence_is_the_distance_between_valid_twins(dataset):
    _, sideways, moved = divergences(dataset, 3)
    for distances in (sideways.counterfactual, sideways.interventional):
        np.testing.assert_allclose(distances, np.tile([0, 0, 0.2, 0.4], (40, 1)), atol=1e-6)
    speeds = dataset["observational/variables/größe"]
    np.testing.assert_allclose(moved.counterfactual[:, 2], 0.2 * speeds[speeds <= 1], atol=1e-6)


def test_an_unfinished_dataset_without_arms_has_a_report(tmp_path, monkeypatch):
    generate(tmp_path / "data", replace(drift(), name="../outside"), groups=2, shard_size=1, do=[])
    (tmp_path / "data" / "shard-00000.h5").unlink()
    monkeypatch.chdir(tmp_path / "data")
    result = CliRunner().invoke(main, ["report", "."])
    assert (result.exit_code, result.stdout) == (0, "butfor.html\n")
    assert "covers 1 of 2 groups" in (tmp_path / "data" / "butfor.html").read_text()


def test_a_report_cannot_take_the_place_of_a_shard(dataset):
    with pytest.raises(bf.InputError, match=r"\.html"):
        bf.report(dataset.folder, dataset.folder / "shard-00000.h5")

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import MIB, SMALL, run, saved

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
# Clicks the Activation heading, and reports the first row and how many scripts and images the page has.
PROBE = """<script>document.querySelectorAll("#layers th")[3].click();
const row = document.querySelector("#layers tbody tr");
document.body.dataset.probe = [row.cells[1].textContent, document.scripts.length, document.images.length].join("|");</script>"""


@pytest.fixture
def page():
    name = "<script>alert(1)</script><img src=x>$(id)"
    Path("<b>.yaml").write_text(
        SMALL.read_text().replace('"body"', f'"{name}"').replace("name: small", f"name: '{name}'")
    )
    Path("<i>.json").write_text('{"batch_size": 64, "note": "</pre><script>alert(2)</script>"}')
    run("--model", "<b>.yaml", "--config", "<i>.json", "--gpu", "t4", "--html", "report.html")
    return Path("report.html").read_text()


def test_the_page_has_every_part_and_needs_no_other_file(page):
    assert set(re.findall(r'<section id="(\w+)"', page)) >= {"timeline", "gpus", "config", "map", "modules", "layers"}
    assert not re.search(r"<[^>]*(src|href)=|url\(|@import", page)
    assert page.count("<script") == 1


@pytest.mark.skipif(BROWSER is None, reason="no Chromium is installed")
def test_in_a_browser_the_table_sorts_and_names_stay_text(page, tmp_path):
    Path("probed.html").write_text(page.replace("</body>", PROBE + "</body>"))
    command = [
        BROWSER,
        "--headless",
        "--no-sandbox",
        "--disable-background-networking",
        f"--user-data-dir={tmp_path}/browser",
        "--dump-dom",
    ]
    dom = subprocess.run(
        [*command, (tmp_path / "probed.html").as_uri()], capture_output=True, text=True, timeout=120, check=True
    ).stdout
    assert 'data-probe="batch_norm_2|2|0"' in dom
    assert "<td>&lt;script&gt;alert(1)&lt;/script&gt;&lt;img src=x&gt;$(id)</td>" in dom


# At a batch of 4 and 256 x 256, each channel of a map takes 1 MiB.
MODULES = """format: 1
inputs: {x: "tensor([batch, 1, height, width])"}
blocks:
  pair(x, a, b): ["return x -> conv(a, 1, name='first') -> conv(b, 1, name='second')"]
network: ["return x -> pair(2, 3, name='stem') -> pair(10, 30, name='body') -> pair(4, 4, name='head')"]
training: {input: 256x256}
"""


def test_modules_are_totalled_largest_first_and_both_peaks_are_labelled():
    run("estimate", "--model", saved("net.yaml", MODULES), "--gpu", "t4", "--batch", 4, "--html", "page.html")
    page = Path("page.html").read_text()
    section = page.split('id="modules"')[1].split("</section>")[0]
    rows = re.findall(r'<tr><td>([\w.]+)</td><td[^>]*>\d+</td><td data-number="(\d+)"', section)
    totals = [(name, int(size) / MIB) for name, size in rows]
    assert totals == [("body", 40), ("head", 8), ("stem", 5), ("body.second", 30), ("body.first", 10)]
    assert re.search(r">training peak \d+ MiB<", page) and re.search(r">validation peak \d+ MiB<", page)

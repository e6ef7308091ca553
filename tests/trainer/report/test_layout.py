"""Long names in any script can be read on a phone, on a laptop and in print."""

import re
from pathlib import Path
from unittest.mock import patch

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure

from dtamer.trainer.report import data, drawing
from dtamer.trainer.report.page import write_report
from dtamer.trainer.report.records import Role

from .conftest import Record

NAMES = ["W" * 100, "延迟按伽马分布建模的条件" * 6, "الشرط الثالث مع تأخير منتظم " * 3]

# Each picture is put in the page as SVG, where its letters can be measured.
FAULTS = """
await new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)));
await Promise.all([...document.images].map(image => image.decode()));
const faults = [], width = document.documentElement.clientWidth;
for (const each of document.querySelectorAll("body *")) {
    const isShown = each.checkVisibility(), box = each.getBoundingClientRect();
    if (each.tagName == "TABLE" && !isShown) faults.push("a table is hidden");
    if (isShown && (box.right > width + 1 || each.scrollWidth > each.clientWidth + 1))
        faults.push(`too wide: ${each.textContent.slice(0, 40)}`);
}
for (const image of [...document.images].filter(image => image.checkVisibility())) {
    const data = Uint8Array.from(atob(image.currentSrc.split(",")[1]), c => c.charCodeAt(0));
    const parsed = new DOMParser().parseFromString(new TextDecoder().decode(data), "image/svg+xml");
    const svg = document.body.appendChild(parsed.documentElement);
    svg.style = `width: ${image.width}px; height: ${image.height}px`;
    const frame = svg.getBoundingClientRect(), boxes = [];
    for (const text of svg.querySelectorAll("text")) {
        const a = text.getBoundingClientRect();
        const say = fault => faults.push(fault + text.textContent);
        const scale = Math.hypot(text.getScreenCTM().a, text.getScreenCTM().b);
        if (parseFloat(getComputedStyle(text).fontSize) * scale < arguments[0]) say("small: ");
        if (a.left < frame.left - 1 || a.right > frame.right + 1 || a.top < frame.top - 1
            || a.bottom > frame.bottom + 1) say("off the figure: ");
        if (boxes.some(b => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
            && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 5)) say("overlaps: ");
        boxes.push(a);
    }
    svg.remove();
}
return faults;
"""


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    rng = np.random.default_rng(0)
    records = [
        Record(
            *(Path(who * 2), "task", Role.TAUGHT, 3),
            *(np.column_stack([[1, 2, 3], rng.normal(-170, 3, 3)]), np.array([[1, 1], [2, -1]])),
            *(3600, "paper"),
            **{"study": "s" * 200, "condition": condition, "participant": who},
        )
        for condition in NAMES
        for who in NAMES[:2]
    ]
    with patch.object(data, "write_data"):  # which would read the runs
        return write_report(records, [], tmp_path_factory.mktemp("report"))


@pytest.mark.parametrize(("media", "width"), [("screen", 360), ("screen", 1280), ("print", 680)])
def test_nothing_is_hidden_cut_off_or_tiny(media, width, page, browser):
    """A4 is 680 pixels wide within its margins. A tab of its own leaves the others' a phone."""
    first = browser.current_window_handle
    browser.switch_to.new_window("tab")
    try:
        size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        browser.get(page.as_uri())
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": media})
        if media == "screen":
            browser.execute_script("document.querySelectorAll('summary').forEach(s => s.click())")
        assert browser.execute_script("return innerWidth") == width
        assert browser.execute_script(FAULTS, 11 if media == "screen" else 9) == []
        shown = "return [...document.images].filter(i => i.checkVisibility()).map(i => i.className)"
        assert set(browser.execute_script(shown)) == {"narrow" if width < 600 else "wide"}
    finally:
        browser.close()
        browser.switch_to.window(first)


@pytest.mark.parametrize("seed", range(10))
def test_wrapping_keeps_every_letter_and_each_mark_on_its_own(seed):
    rng = np.random.default_rng(seed)
    pieces = ["W", "i", " ", "-", "李", "e\u0301", "की", "ی\u200c", "😀", "$"]
    text = "".join(rng.choice(pieces, 150, p=[0.12, 0.12, 0.02, 0.02, *[0.12] * 6]))
    lines = drawing.wrap(text, inches := rng.uniform(1, 6)).split("\n")
    assert "".join(lines).replace(" ", "") == text.replace(" ", "")
    assert all(drawing.width(line) <= inches and line[0] not in "\u0301ी\u200c" for line in lines)


def test_a_font_named_in_matplotlibrc_is_a_fallback():
    def draw(inches):
        (figure := Figure((inches, 1))).text(0, 0, "name")
        return figure

    with matplotlib.rc_context({"font.family": "DejaVu Serif"}):
        svg = drawing.picture("name", "", "", draw).svg.decode()
    assert re.search("font-family: 'DejaVu Sans',.* 'DejaVu Serif',.* sans-serif", svg)

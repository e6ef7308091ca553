"""Knowing the files of a report from before reports listed them.

Its page holds each SVG and each table, which proves those unchanged. What still earlier reports
left is known by its name and its first bytes, and taken as unchanged if it is older than the page.
"""

import base64
import csv
import html
import io
import re
from pathlib import Path

TITLE = "<title>dtamer report</title>"
SUBFOLDER = re.compile(r"[1-9]\d?(-[A-Za-z0-9]+)+-?")
FIGURE = re.compile(r"scores|credit|presses|participants(-([2-9]|10))?")
HEADERS = {
    "conditions": "Condition,Runs,Mean minutes,Mean steps,Scored,Mean,Low (95%),High (95%),",
    "passing": "Condition,Mark,Score to pass,Runs,Runs that passed,Median minutes,",
    "trainers": "Condition,Simulated trainer,Runs,Scored,Mean,Low (95%),High (95%)\r\n",
    "play": "Participant,Games,Mean,Worst,Best\r\n",
    "runs": "Run,Condition,Participant,Minutes,Games,Last score,Own play,",
    "scores": "Condition,Minute,Runs,Mean,Low (95%),High (95%)\r\n",
    "presses": "Condition,Measure,Minute,Runs,Mean,Low (95%),High (95%)\r\n",
}
# Matplotlib's, 10 inches wide: an SVG with no date, and a PNG of 1300 pixels.
SVG = re.compile(rb'<\?xml(?!.*<dc:date>).*<svg [^>]*width="720pt".*Matplotlib v', re.DOTALL)
PNG = re.compile(rb"\x89PNG.{8}IHDR\0\0\x05\x14.{17}tEXtSoftware\0Matplotlib", re.DOTALL)
PNG_END = b"IEND\xaeB`\x82"
HEAD_BYTES = 1000


def unlisted_files(page: Path) -> dict[Path, bool]:
    """Such a page, each file beside it that a report wrote, and whether it is still as written."""
    text = page.read_text("utf-8", "replace") if page.is_file() else ""
    if TITLE not in text[:HEAD_BYTES] or 'name="generator"' in text[:HEAD_BYTES]:
        return {}
    out, written = page.parent, page.stat().st_mtime_ns
    shown = _shown(text, out)
    folders = [out, *(path for path in out.iterdir() if _is_subfolder(path, page.name))]
    found = {page: True}
    for path in (path for folder in folders for path in folder.iterdir() if _looks_ours(path)):
        twin = path.with_suffix(".svg") if path.suffix == ".png" else path
        if twin in shown and twin.is_file():
            whole = path == twin or path.read_bytes().endswith(PNG_END)
            found[path] = whole and _matches(twin, shown[twin])
        else:
            found[path] = path.stat().st_mtime_ns <= written
    return found


def _is_subfolder(path: Path, page: str) -> bool:
    """One with a page of its own is a report that someone has put by."""
    return bool(SUBFOLDER.fullmatch(path.name)) and path.is_dir() and not (path / page).exists()


def _looks_ours(path: Path) -> bool:
    is_table = path.suffix == ".csv" and path.stem in HEADERS
    is_figure = path.suffix in (".svg", ".png") and FIGURE.fullmatch(path.stem)
    if not ((is_table or is_figure) and path.is_file()):
        return False
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    if is_table:
        return head.startswith(HEADERS[path.stem].encode("utf-8-sig"))
    return bool((SVG if path.suffix == ".svg" else PNG).match(head))


def _shown(page: str, out: Path) -> dict[Path, str]:
    """The markup of each SVG and table, by the file that should hold the same."""
    parts, shown = page.split("<h2>")[1:], {}
    for number, part in enumerate(parts, 1):
        task = html.unescape(part.partition("</h2>")[0])
        slug = "-".join([str(number), *re.findall(r"[A-Za-z0-9]+", task)])[:60]
        pattern = r"<code>([\w-]+\.(?:svg|csv))</code></p>\s*(<img [^>]*>|<div.*?</div>)"
        for name, markup in re.findall(pattern, part, re.DOTALL):
            shown[(out / slug if len(parts) > 1 else out) / name] = markup
    return shown


def _matches(path: Path, markup: str) -> bool:
    data = path.read_bytes()
    if path.suffix == ".svg":
        return f'base64,{base64.b64encode(data).decode()}"' in markup
    shown = map(html.unescape, re.findall(r"<t[hd]\b[^>]*>(.*?)</t[hd]>", markup, re.DOTALL))
    try:
        rows = csv.reader(io.StringIO(data.decode("utf-8-sig"), newline=None))
        cells = [cell for row in rows for cell in row]
        return all(_same(*pair) for pair in zip(cells, shown, strict=True))
    except (ValueError, csv.Error):
        return False


def _same(cell: str, shown: str) -> bool:
    if cell in (shown, f"'{shown}") or (cell, shown) == ("", "\N{EN DASH}"):
        return True
    return f"{float(cell):.1f}" == shown

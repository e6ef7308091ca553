"""What a browser is sent: the page's files as one, and its pictures."""

import io
import re
from collections.abc import Mapping
from importlib.resources import files

from PIL import Image

from dtamer.runtime.specs import Frame

VIEW_SIDE = 480


def teaching_page(script: str, style: str = "") -> str:
    """The live view with its buttons. `script` must call `begin`, which page.js describes."""
    return assemble(__package__, "page.html", {"host.js": script, "host.css": style})


def assemble(package: str, name: str, given: Mapping[str, str] = {}) -> str:
    """A file with each `/* include FILE */` filled in, so that a page is one request."""
    if name in given:
        return given[name]
    text = files(package).joinpath(name).read_text("utf-8")
    return re.sub(r"/\* include (\S+) \*/", lambda found: assemble(package, found[1], given), text)


def jpeg(picture: Frame) -> bytes:
    image, file = Image.fromarray(picture), io.BytesIO()
    image.thumbnail((VIEW_SIDE, VIEW_SIDE), Image.Resampling.NEAREST, reducing_gap=None)
    image.save(file, "JPEG", quality=85, subsampling=0)
    return file.getvalue()

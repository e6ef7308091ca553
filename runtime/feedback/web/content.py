"""What a browser is sent: the page's files as one, and its pictures."""

import io
import re
from importlib.resources import files

from PIL import Image

from dtamer.runtime.specs import Frame

VIEW_SIDE = 480


def teaching_page(script: str = "", style: str = "") -> str:
    """The live view and its buttons, as one file. A study gives its own `script` and `style`."""
    given = {"host.js": script or _read("phone.js"), "host.css": style}

    def include(found: re.Match[str]) -> str:
        return given[found[1]] if found[1] in given else _read(found[1])

    return re.sub(r"/\* include (\S+) \*/", include, _read("page.html"))


def _read(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def jpeg(picture: Frame) -> bytes:
    image, file = Image.fromarray(picture), io.BytesIO()
    image.thumbnail((VIEW_SIDE, VIEW_SIDE), Image.Resampling.NEAREST, reducing_gap=None)
    image.save(file, "JPEG", quality=85, subsampling=0)
    return file.getvalue()

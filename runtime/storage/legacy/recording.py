"""What earlier releases left out of a recording's header.

The frames of version 1 are grey, and stretched to 160×160. They are read as any grey frames are.
Its header has no checksum.
"""

from typing import Any

from dtamer.runtime.encoders.preprocess import GREY
from dtamer.runtime.storage.legacy.encoder import teach_by_of


def upgrade(header: dict[str, Any]) -> dict[str, Any]:
    if header["version"] == 1:
        if header.get("grey", GREY) != GREY:
            raise ValueError("another preprocessing")
        # All but the plainest observations gave way to the rendering.
        header = header | {"options": {"picture": "rendering"} if header["task"] else {}}
    return {"teach_by": teach_by_of(header["task"])} | header

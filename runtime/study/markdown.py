"""A study's text, which is Markdown. HTML in it stays text."""

import re
from inspect import cleandoc
from textwrap import dedent

from markdown_it import MarkdownIt
from markdown_it.token import Token

# People indent a long text in TOML, and do not mean it as code.
PARSER = MarkdownIt("js-default").disable("code")


def html(text: str, inline: bool = False) -> str:
    """Each block runs in the direction of its script, and a link leaves the study's page open."""
    tokens = _parse(text, inline)
    for token in tokens:
        if token.nesting == 1 and token.level == 0:
            token.attrSet("dir", "auto")
        for link in (child for child in token.children or () if child.type == "link_open"):
            link.attrs |= {"target": "_blank", "rel": "noopener noreferrer"}
    return PARSER.renderer.render(tokens, PARSER.options, {})


def plain(text: str) -> str:
    """The words of a question or a choice, without their marks."""
    return "".join(token.content or " " * token.type.endswith("break") for token in _spans(text))


def addresses(text: str) -> list[tuple[str, bool]]:
    """Of its pictures and links, each with whether it is a picture's."""
    named = (token for token in _spans(text, inline=False) if token.type in ("image", "link_open"))
    return [(str(t.attrs.get("src", t.attrs.get("href"))), t.type == "image") for t in named]


def _spans(text: str, inline: bool = True) -> list[Token]:
    return [child for token in _parse(text, inline) for child in token.children or ()]


def _parse(text: str, inline: bool) -> list[Token]:
    """A question or a choice is `inline`, so that "> 65" is no quotation, nor "- none" a list."""
    if inline:
        return PARSER.parseInline(text)
    # A text that begins beside its quotes has no margin on that line. But what is indented under
    # a list's item belongs to it.
    is_item = re.match(r"\s*([-+*]|\d+[.)])\s", text)
    return PARSER.parse(dedent(text) if is_item else cleandoc(text))

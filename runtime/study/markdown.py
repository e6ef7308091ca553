"""A study's text, for a browser and for the window. HTML in it stays text."""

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


def plain(text: str, inline: bool = False) -> str:
    """The words without their marks. Lists keep their bullets, and links show where they lead."""
    written = ""
    for token in _parse(text, inline):
        if token.type == "list_item_open":
            written += f"{token.info}. " if token.info else "• "
        elif token.type in ("td_close", "th_close"):
            written += "   "
        elif token.type == "tr_close" or (token.type == "paragraph_close" and token.level):
            written += "\n"
        else:
            written += _words(token) if token.type == "inline" else token.content
        if token.level == 0 and token.nesting != 1:
            written = written.rstrip() + "\n\n"
    return written.strip()


def _words(inline: Token) -> str:
    words, address = "", ""
    for token in inline.children or ():
        if token.type == "link_open":
            address = str(token.attrs["href"]).removeprefix("mailto:")
        elif token.type == "link_close" and not words.endswith(address):
            words += f" ({address})"
        words += "\n" if token.type.endswith("break") else token.content
    return words


def _parse(text: str, inline: bool) -> list[Token]:
    """A question or a choice is `inline`, so that "> 65" is no quotation, nor "- none" a list."""
    if inline:
        return PARSER.parseInline(text)
    # A text that begins beside its quotes has no margin on that line. But what is indented under
    # a list's item belongs to it.
    is_item = re.match(r"\s*([-+*]|\d+[.)])\s", text)
    return PARSER.parse(dedent(text) if is_item else cleandoc(text))

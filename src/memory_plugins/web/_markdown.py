"""A reply's Markdown, as a tree that the page builds with DOM calls and never parses as HTML."""

import re
from collections.abc import Iterable, Iterator

from markdown_it import MarkdownIt
from markdown_it.token import Token

from memory_plugins.web._responses import Element

MAX_CHARS = 50_000
_MAX_DEPTH = 18  # The parser drops whatever is nested 20 deep.
_ADDRESS = re.compile(r"https?://|mailto:|tel:", re.IGNORECASE)

_parser = MarkdownIt("gfm-like", {"html": False, "breaks": True})


def render(text: str) -> list[Element | str] | None:
    """Return `None` for a text that is too long or too deeply nested, and is best shown plain."""
    if len(text) > MAX_CHARS:
        return None
    parents = [root := Element(tag="div")]
    for token in _flat(_parser.parse(text)):
        if token.nesting < 0:
            parents.pop()
        elif token.nesting == 0:
            parents[-1].children.append(_leaf(token))
        elif len(parents) > _MAX_DEPTH:
            return None
        elif token.hidden:
            parents.append(parents[-1])
        else:
            parents[-1].children.append(element := _container(token))
            parents.append(element)
    return root.children


def _flat(tokens: Iterable[Token]) -> Iterator[Token]:
    for token in tokens:
        yield from token.children or () if token.type == "inline" else [token]


def _container(token: Token) -> Element:
    if token.tag == "a":
        return _link(str(token.attrs["href"]))
    attributes = {}
    if start := token.attrs.get("start"):
        attributes["start"] = str(start)
    if style := token.attrs.get("style"):  # Only a table's cells have one.
        attributes["class"] = str(style).removeprefix("text-align:")
    return Element(tag=token.tag, attributes=attributes)


def _leaf(token: Token) -> Element | str:
    match token.type:
        case "fence" | "code_block":
            code = Element(tag="code", children=[token.content.removesuffix("\n")])
            return Element(tag="pre", children=[code])
        case "code_inline":
            return Element(tag="code", children=[token.content])
        case "softbreak" | "hardbreak" | "hr":
            return Element(tag=token.tag)
        case "image":
            # Loading it would tell its host what the model put in the address, such as a memory.
            link = _link(str(token.attrs["src"]))
            link.children.append(token.content or "Image")
            return link
    return token.content


def _link(address: str) -> Element:
    if _ADDRESS.match(address):
        return Element(tag="a", attributes={"href": address})
    return Element(tag="span")

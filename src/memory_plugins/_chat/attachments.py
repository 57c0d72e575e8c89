"""The trace that a picture or a file leaves in a turn: its kind and name, and never its bytes."""

from pathlib import PurePath, PureWindowsPath
from urllib.parse import unquote

from memory_plugins._models.chat import field
from memory_plugins._models.responses import words
from memory_plugins._text.encoded import without_files

_MEDIA = ("image", "audio", "video")
_FILES = ("file", "document", "media", "text-plain", "container_upload")
_LONGEST_NAME = 200


def attachments_in(content: object) -> tuple[str, ...]:
    """Return a mark such as `[image "cat.png"]` for each picture or file among content parts."""
    parts = content if isinstance(content, list | tuple) else ()
    return tuple(filter(None, map(_mark, parts)))


def described(content: object) -> str:
    """Return the words of a message's content, and then the marks of its attachments."""
    return "\n".join(filter(None, [words(content), *attachments_in(content)]))


def _mark(part: object) -> str | None:
    # Bedrock's parts have no type, and their one key says what they are.
    keys = (key for key in (*_MEDIA, *_FILES) if field(part, key))
    type_name = str(field(part, "type", "block_type") or next(keys, ""))
    kind = type_name.removeprefix("input_").removesuffix("_url").removesuffix("_file")
    if kind not in (*_MEDIA, *_FILES):
        return None
    # Each provider puts the details in the part itself, or under one of these keys.
    holders = [part, *(field(part, key) for key in (type_name, "source", "metadata", "extras"))]
    holders = [each for each in holders if not isinstance(each, str | bytes | None)]
    if kind in _FILES:
        media_type = str(_first(holders, "mime_type", "media_type")).partition("/")[0]
        kind = media_type if media_type in _MEDIA else "file"
    name = _first(holders, "filename", "title", "name") or _last_segment(
        _first(holders, "path", "url", "file_url", "file_uri", "image_url")
    )
    # In quotation marks, a name is never read as something that the user asks for.
    name = " ".join(without_files(name)[:_LONGEST_NAME].replace('"', "'").split())
    return f'[{kind} "{name}"]' if name else f"[{kind}]"


def _first(holders: list[object], *keys: str) -> str:
    """Return the first of these fields that is text, a path or pydantic's URL."""
    values = (field(holder, key) for key in keys for holder in holders)
    texts = (v for v in values if isinstance(v, str | PurePath) or hasattr(v, "unicode_string"))
    return str(next(texts, ""))


def _last_segment(location: str) -> str:
    """Keep only a file's name, since the rest of an address may hold a key or the file itself."""
    if location.lstrip()[:5].lower() == "data:":
        return ""
    if "://" in location:
        path = location.partition("#")[0].partition("?")[0].partition("://")[2].partition("/")[2]
        location = unquote(path)
    name = PureWindowsPath(location)  # It knows both kinds of slash.
    return name.name if name.suffix else ""

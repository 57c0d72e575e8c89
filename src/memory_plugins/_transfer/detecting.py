"""From files to conversations, facts and exported lines, in whatever format each one is."""

import io
import json
from collections.abc import Callable, Iterator
from typing import IO, Any, NamedTuple, TextIO, cast

from memory_plugins._transfer import files, json_stream
from memory_plugins._transfer.chats import Conversation, Unreadable, keys_of
from memory_plugins._transfer.formats import (
    chatgpt,
    claude,
    kura,
    langchain,
    llama_index,
    mem0,
    native,
    openai,
    sharegpt,
)
from memory_plugins._types.errors import InvalidInputError, checking_input

# In the order in which they are tried: several have the keys of the last.
READERS = {
    "memory-plugins": native,
    "chatgpt": chatgpt,
    "claude": claude,
    "llamaindex": llama_index,
    "sharegpt": sharegpt,
    "langchain": langchain,
    "kura": kura,
    "mem0": mem0,
    "openai": openai,
}


class Found(NamedTuple):
    """Something that a reader yielded, or an `Unreadable`, and its place for a message."""

    thing: object
    where: str
    format: str = ""

    @property
    def user_id(self) -> str | None:
        """Whose it is, if the file says."""
        if isinstance(self.thing, native.Owned):
            return self.thing.stored_under
        return getattr(self.thing, "user_id", None)


def read(
    file: files.File, format: str | None, watch: Callable[[IO[bytes]], IO[bytes]] = lambda raw: raw
) -> Iterator[Found]:
    """Yield what a file holds. A fault in one part is yielded too, and the rest goes on."""
    try:
        with file.path.open("rb") as raw:
            data = io.BufferedReader(cast(io.RawIOBase, watch(raw)))
            text = io.TextIOWrapper(data, json.detect_encoding(data.peek(4)))
            yield from _read_text(text, file.path.name, format)
    except UnicodeError:
        yield Found(Unreadable("not UTF-8 text. Save it as UTF-8."), file.path.name)
    except files.READ_ERRORS as error:
        yield Found(Unreadable(f"could not be read: {error}"), file.path.name)


def _read_text(text: TextIO, name: str, format: str | None) -> Iterator[Found]:
    """A log's lines are held back until its array or its file ends, and are then joined."""
    log: list[Found] = []
    for value in json_stream.values(text):
        if value is None:
            yield from _joined(log)
            log = []
        elif isinstance(value, json_stream.Broken):
            yield Found(Unreadable(value.reason), f"{name}, line {value.line}")
        else:
            for found in _read_value(value.data, f"{name}, line {value.line}", format):
                if isinstance(found.thing, Conversation) and found.thing.partial:
                    log.append(found)
                else:
                    yield found
    yield from _joined(log)


def _read_value(data: Any, where: str, format: str | None) -> Iterator[Found]:
    if isinstance(data, dict) and _wraps_an_export(data):
        data = data["conversations"]
    if isinstance(data, list):
        yield from _joined([found for item in data for found in _read_value(item, where, format)])
    elif isinstance(data, str) and data.startswith("{"):  # Older LlamaIndex encodes twice.
        yield from _read_text(io.StringIO(data), where, format)
    elif not isinstance(data, dict):
        yield Found(Unreadable("not a JSON object, so not a message or a conversation"), where)
    elif format := format or next((f for f in READERS if READERS[f].recognises(data)), None):
        try:
            with checking_input():
                things = list(READERS[format].read(data))
        except native.NewerFormatError:
            raise
        except InvalidInputError as error:
            things = [Unreadable(f"not valid in the {format} format: {error}")]
        yield from (Found(thing, where, format) for thing in things)
    else:
        yield Found(Unreadable(f"in no known format (its keys: {keys_of(data)})"), where)


def _wraps_an_export(data: dict[str, Any]) -> bool:
    """ShareGPT uses the same key for the messages of one conversation."""
    items = data.get("conversations")
    chats = (item for item in items if isinstance(item, dict)) if isinstance(items, list) else ()
    return any(chatgpt.recognises(chat) or claude.recognises(chat) for chat in chats)


def _joined(log: list[Found]) -> Iterator[Found]:
    """Put a log's lines together into its conversations."""
    whole: dict[tuple[str | None, str | None], tuple[Conversation, Found]] = {}
    for found in log:
        if isinstance(line := found.thing, Conversation) and line.partial:
            empty = Conversation([], line.id, user_id=line.user_id)
            whole.setdefault((line.user_id, line.id), (empty, found))[0].messages += line.messages
        else:
            yield found
    yield from (first._replace(thing=conversation) for conversation, first in whole.values())

"""The messages of the OpenAI and Anthropic SDKs, as dicts or as objects."""

from collections.abc import Hashable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from itertools import chain, repeat
from typing import Any

from pydantic import BaseModel

from memory_plugins._chat.attachments import attachments_in, described
from memory_plugins._chat.blocks import Additions
from memory_plugins._chat.messages import (
    Message,
    ToolResult,
    as_written,
    reasoning_in,
    with_block,
    without_signed,
)
from memory_plugins._memory.caching import Cache
from memory_plugins._memory.core import Core
from memory_plugins._models.responses import TEXT_PARTS, is_cut_off, words
from memory_plugins._text import roles
from memory_plugins._text.encoded import without_files
from memory_plugins._types.errors import InvalidInputError
from memory_plugins._types.limits import (
    MAX_CONTENT_CHARS,
    MAX_LABEL_CHARS,
    MAX_MESSAGE_CHARS,
    check_list,
    quoted,
)

_ROLES = ("user", "assistant", "system", "developer", "tool", "function")
_EXAMPLE = '{"role": "user", "content": "Hello"}'
_LONGEST_KEPT = 20_000
_seen: Cache[list[tuple[object, Message] | None]] = Cache()


def read_request(messages: object, core: Core, thread: Hashable) -> tuple[list[Any], list[Message]]:
    """Return the messages without any memory from an earlier request, and what they say.

    A message that is the same as in the last request of this `thread` is not read again.
    """
    written, read = [], []
    seen: list[tuple[object, Message] | None] = []
    earlier = chain(_seen.get(core, thread) or (), repeat(None))
    for n, (message, known) in enumerate(
        zip(check_list(messages, "messages"), earlier, strict=False)
    ):
        if known and known[0] == message:
            said = known[1]
        else:
            own = _without_memory(message, f"messages[{n}]")
            if own is None:
                seen.append(None)
                continue
            said = _read(own)
            message, known = own, _to_keep(message, said) if own is message else None
        written.append(message)
        read.append(said)
        seen.append(known)
    _seen.put(core, thread, seen)
    if not read:
        raise InvalidInputError(f"messages is empty. Pass at least one, such as {_EXAMPLE}.")
    return written, read


def _without_memory(message: object, where: str) -> Any:
    """Check a message and take the memory out of it. Return `None` if it held nothing else."""
    role, content = _checked(message, where)
    if role not in ("user", *roles.SYSTEM):
        return message
    own = as_written(content, system=role != "user")
    if content and not own:
        return None
    return message if own == content else _changed(message, content=own)


def _to_keep(message: object, said: Message) -> tuple[object, Message] | None:
    """Copy a message, since its owner may change it. A long one, as with a picture, is not kept."""
    try:
        return (deepcopy(message), said) if len(repr(message)) <= _LONGEST_KEPT else None
    except (TypeError, RecursionError):  # It holds something that cannot be copied.
        return None


def read_reply(reply: object) -> Message:
    """Take text, a message, a choice, or the whole response of either SDK."""
    if isinstance(reply, str):
        return Message("assistant", reply)
    holders = [reply]
    if isinstance(choices := field(reply, "choices"), list) and choices:
        holders.append(choices[0])
    if isinstance(output := field(reply, "output"), list):  # The Responses API
        items = [read_reply(item) for item in output if field(item, "type") == "message"]
        calls = {id: name for item in output for id, name in _calls(item).items()}
        text = "\n".join(item.text for item in items)
        return Message("assistant", text, calls=calls, cut_off=is_cut_off(reply))
    message = field(holders[-1], "message") or holders[-1]
    role, _ = _checked(message, "The reply")
    if role not in ("assistant", None):
        raise InvalidInputError(
            f"The reply has the role {quoted(role)}. Pass the assistant's message."
        )
    return replace(_read(message), cut_off=is_cut_off(*holders))


def write_request(messages: Sequence[Any], additions: Additions) -> list[Any]:
    request = []
    for n, message in enumerate(messages):
        if n in additions.blocks:
            content = _listed(field(message, "content"))
            message = _changed(message, content=with_block(content, additions.blocks[n]))
        elif n in additions.unsigned:
            content = field(message, "content")
            kept = without_signed(_listed(content or ""))
            message = _changed(message, content=kept if content else content)
            message.pop("thinking_blocks", None)
            if not (kept or field(message, "tool_calls")):
                continue
        if isinstance(message, (dict, Mapping)):  # Naming `dict` first spares a slow check.
            message = {**message}
            # Only the Responses API's typed items may have an id. Any other is the caller's own.
            if "id" in message and "type" not in message:
                del message["id"]
        request.append(message)
    if additions.system:
        if field(request[0], "role") not in roles.SYSTEM:
            request.insert(0, {"role": "system", "content": ""})
        prompt = with_block(_listed(field(request[0], "content")), additions.system, system=True)
        request[0] = _changed(request[0], content=prompt)
    return request


def _checked(message: object, where: str) -> tuple[str | None, Any]:
    if not isinstance(message, Mapping | BaseModel):
        raise InvalidInputError(
            f"{where} must be a dict such as {_EXAMPLE}, or an SDK's message, "
            f"not {type(message).__name__}."
        )
    role, content = field(message, "role"), field(message, "content")
    kind = field(message, "type")
    if role is None and isinstance(kind, str) and _is_item(message, kind):
        return None, None
    if role not in _ROLES:
        found = "no role" if role is None else f"the role {quoted(role)}"
        raise InvalidInputError(f"{where} has {found}. Choose from: {', '.join(_ROLES)}.")
    if not isinstance(content, str | list | tuple) and not (
        role == "assistant" and content is None
    ):
        raise InvalidInputError(
            f"The content of {where} must be a string or a list of parts, "
            f"not {type(content).__name__}."
        )
    for n, part in enumerate(content if isinstance(content, list | tuple) else ()):
        if not isinstance(part, str | Mapping | BaseModel):
            raise InvalidInputError(f"Part {n} of {where} must be a dict, not {quoted(part)}.")
        if field(part, "type") in TEXT_PARTS and not isinstance(field(part, "text"), str):
            raise InvalidInputError(f'Part {n} of {where} needs a string as its "text".')
    if (
        not isinstance(name := field(message, "name"), str | None)
        or len(name or "") > MAX_LABEL_CHARS
    ):
        raise InvalidInputError(
            f"The name in {where} must be a string of at most {MAX_LABEL_CHARS} characters."
        )
    if not isinstance(field(message, "tool_calls"), list | tuple | None):
        raise InvalidInputError(f"The tool_calls of {where} must be a list.")
    if isinstance(field(message, "id"), Mapping | list | tuple):
        raise InvalidInputError(f"The id of {where} must be a string.")
    if role in ("user", "assistant") and _is_too_long(words(content)):
        raise InvalidInputError(
            f"{where} is longer than the limit of {MAX_CONTENT_CHARS:,} characters. Shorten it."
        )
    return role, _listed(content)


def _is_too_long(text: str) -> bool:
    if len(text) > MAX_MESSAGE_CHARS:
        return True
    return len(text) > MAX_CONTENT_CHARS and len(without_files(text)) > MAX_CONTENT_CHARS


def _is_item(message: object, kind: str) -> bool:
    """The Responses API has items with no role: tool calls, their results, and reasoning."""
    return kind == "reasoning" or (kind != "message" and not field(message, "content"))


def _read(message: object) -> Message:
    role, content = field(message, "role"), _listed(field(message, "content"))
    parts = content if isinstance(content, list) else []
    results = [
        ToolResult(field(part, "tool_use_id"), described(field(part, "content")))
        for part in parts
        if field(part, "type") == "tool_result" and not field(part, "is_error")
    ]
    if role in ("tool", "function"):
        results = [
            ToolResult(field(message, "tool_call_id"), described(content), field(message, "name"))
        ]
    elif field(message, "type") == "function_call_output":
        results = [ToolResult(field(message, "call_id"), described(field(message, "output")))]
    calls = _calls(message)
    only_results = bool(parts) and all(field(part, "type") == "tool_result" for part in parts)
    if role not in ("user", "assistant") or only_results:
        return Message("other", calls=calls, results=results)
    id = field(message, "id")
    return Message(
        role,
        words(content) or words(field(message, "refusal")),
        name=field(message, "name"),
        id=None if id is None else str(id),
        calls=calls,
        results=results,
        reasoning=reasoning_in(parts) or reasoning_in(field(message, "thinking_blocks")),
        attachments=attachments_in(parts),
    )


def _calls(message: object) -> dict[str, str]:
    content = _listed(field(message, "content"))
    calls = [
        *(field(message, "tool_calls") or ()),
        *filter(None, [field(message, "function_call")]),
    ]
    if isinstance(content, list):
        calls += [part for part in content if field(part, "type") == "tool_use"]
    if field(message, "type") == "function_call":
        calls.append(message)
    return {
        str(field(call, "call_id") or field(call, "id")): field(
            field(call, "function") or call, "name"
        )
        for call in calls
    }


def field(holder: object, name: str) -> Any:
    """Read a key of a dict, or the attribute of an SDK's object."""
    return holder.get(name) if isinstance(holder, Mapping) else getattr(holder, name, None)


def _listed(content: Any) -> Any:
    return list(content) if isinstance(content, tuple) else content


def _changed(message: Any, **fields: Any) -> dict[str, Any]:
    if isinstance(message, BaseModel):
        message = message.model_dump(exclude_unset=True, exclude_none=True)
    return {**message, **fields}

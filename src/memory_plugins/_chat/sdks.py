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
    ToolCall,
    ToolResult,
    as_written,
    reasoning_in,
    with_block,
    without_lessons,
    without_signed,
)
from memory_plugins._memory.caching import Cache
from memory_plugins._memory.core import Core
from memory_plugins._models.responses import (
    TEXT_PARTS,
    is_commentary,
    is_cut_off,
    is_paused,
    words,
    words_beside,
)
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
_SERVER_CALLS = ("server_tool_use", "mcp_tool_use")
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
    for n, message in enumerate(check_list(messages, "messages")):
        own, known = message, next(earlier)
        if known and known[0] == message:
            said = known[1]
        else:
            own = _without_memory(message, f"messages[{n}]")
            if own is None:
                seen.append(None)
                continue
            said = _read(own)
            known = _to_keep(message, said) if own is message else None
        written.append(own)
        read.append(said)
        seen.append(known)
    _seen.put(core, thread, seen)
    if not read:
        raise InvalidInputError(f"messages is empty. Pass at least one, such as {_EXAMPLE}.")
    return written, _without_preambles(written, read)


def _without_preambles(written: Sequence[object], read: list[Message]) -> list[Message]:
    """Mark what the model said on its way to a reply, where only the next message shows that."""
    is_calling, is_answered = False, False
    for n in reversed(range(len(read))):
        said = read[n]
        if said.role == "assistant":
            if is_calling or (not is_answered and _used_server_tools(written[n])):
                read[n] = replace(said, spoken=False)
            is_answered = False
        elif said.role == "user":
            is_calling, is_answered = False, True
        elif said.calls:
            is_calling = True
    return read


def _used_server_tools(message: object) -> bool:
    """Claude's history does not keep `pause_turn`, but only its server's tools cause a pause."""
    return any(
        field(p, "type") in _SERVER_CALLS or field(p, "tool_use_id") for p in _parts(message)
    )


def _without_memory(message: object, where: str) -> Any:
    """Check a message and take the memory out of it. Return `None` if it held nothing else."""
    role, content = _checked(message, where)
    if key := _result_key(message):
        own = without_lessons(result := field(message, key))
        # That request lacked the flag, but only an error is given lessons.
        return message if own is result else _changed(message, is_error=True, **{key: own})
    if role not in ("user", *roles.SYSTEM):
        return message
    own = as_written(content, system=role != "user")
    if content and not own:
        return None
    return message if own == content else _changed(message, content=own)


def _to_keep(message: object, said: Message) -> tuple[object, Message] | None:
    """Copy a message, since its owner may change it. One with a picture is too long to keep."""
    longest = _LONGEST_KEPT + 2 * sum(len(result.text) for result in said.results)
    try:
        return (deepcopy(message), said) if len(repr(message)) <= longest else None
    except (TypeError, RecursionError):  # It holds something that cannot be copied.
        return None


def read_reply(reply: object) -> Message:
    """Take text, a message, a choice, or the whole response of either SDK."""
    if isinstance(reply, str):
        return Message("assistant", reply)
    holders = [reply]
    if isinstance(choices := field(reply, "choices"), list) and choices:
        holders.append(choices[0])
    if isinstance(output := field(reply, "output"), list):
        return replace(_read_output(output), cut_off=is_cut_off(reply))
    message = field(holders[-1], "message") or holders[-1]
    role, _ = _checked(message, "The reply")
    if role not in ("assistant", None):
        raise InvalidInputError(
            f"The reply has the role {quoted(role)}. Pass the assistant's message."
        )
    said = _read(message)
    return replace(said, spoken=said.spoken and not is_paused(reply), cut_off=is_cut_off(*holders))


def _read_output(output: list[object]) -> Message:
    """Read the items of the Responses API as one reply, with the calls that wait for the caller."""
    items = [read_reply(item) if _is_message(item) else _read(item) for item in output]
    answered = {result.call_id for item in items for result in item.results}
    calls = {id: call for item in items for id, call in (item.calls or {}).items()}
    return Message(
        "assistant",
        "\n".join(item.text for item in _without_preambles(output, items) if item.is_said),
        calls={id: call for id, call in calls.items() if id not in answered},
    )


def write_request(messages: Sequence[Any], additions: Additions) -> list[Any]:
    request = []
    for n, message in enumerate(messages):
        if n in additions.lessons and (_is_message(message) or _result_key(message)):
            key = _result_key(message) or "content"
            advised = with_block(
                _listed(field(message, key) or ""), additions.lessons[n], system=True
            )
            message = _changed(message, **{key: advised})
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
            if "id" in message and not _has_providers_id(message):
                del message["id"]
            message.pop("is_error", None)  # OpenAI has no such flag, so it is ours.
        request.append(message)
    if additions.system:
        if not (_is_message(request[0]) and field(request[0], "role") in roles.SYSTEM):
            request.insert(0, {"role": "system", "content": ""})
        prompt = with_block(_listed(field(request[0], "content")), additions.system, system=True)
        request[0] = _changed(request[0], content=prompt)
    return request


def _has_providers_id(message: Mapping[str, Any]) -> bool:
    """Only what the Responses API wrote may have an id. It refuses the caller's own."""
    is_output = message.get("role") == "assistant" and str(message["id"]).startswith("msg_")
    return "type" in message and (is_output or not _is_message(message))


def _checked(message: object, where: str) -> tuple[str | None, Any]:
    if not isinstance(message, Mapping | BaseModel):
        raise InvalidInputError(
            f"{where} must be a dict such as {_EXAMPLE}, or an SDK's message, "
            f"not {type(message).__name__}."
        )
    if not _is_message(message):
        return None, None
    role, content, name = field(message, "role"), field(message, "content"), field(message, "name")
    if role not in _ROLES:
        found = "no role" if role is None else f"the role {quoted(role)}"
        raise InvalidInputError(f"{where} has {found}. Choose from: {', '.join(_ROLES)}.")
    may_be_empty = role == "assistant" and content is None
    if not (isinstance(content, str | list | tuple) or may_be_empty):
        raise InvalidInputError(
            f"The content of {where} must be a string or a list of parts, "
            f"not {type(content).__name__}."
        )
    for n, part in enumerate(_parts(message)):
        if not isinstance(part, str | Mapping | BaseModel):
            raise InvalidInputError(f"Part {n} of {where} must be a dict, not {quoted(part)}.")
        if field(part, "type") in TEXT_PARTS and not isinstance(field(part, "text"), str):
            raise InvalidInputError(f'Part {n} of {where} needs a string as its "text".')
    if not isinstance(name, str | None) or len(name or "") > MAX_LABEL_CHARS:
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


def _is_message(item: object) -> bool:
    """The Responses API also has other items, such as tool calls, their results and reasoning."""
    kind = field(item, "type")
    if not isinstance(kind, str) or kind == "message":
        return True
    if kind in ("reasoning", "additional_tools"):
        return False
    return bool(field(item, "role") or field(item, "content"))


def _read_item(item: object) -> Message:
    """Whatever the tool, a call and its output share a `call_id`."""
    kind, id = field(item, "type"), field(item, "call_id")
    if kind.endswith("_output"):
        return Message("other", results=[_result(item, "output")])
    if kind == "mcp_approval_request":
        id = field(item, "id")
    name, arguments = tool_call(item)
    call = ToolCall(name or kind.removesuffix("_call"), arguments or field(item, "action"))
    return Message("other", calls={str(id): call} if id else {})


def _read(message: object) -> Message:
    if not _is_message(message):
        return _read_item(message)
    role, parts = field(message, "role"), _parts(message)
    results = [_result(part, "content") for part in parts if field(part, "type") == "tool_result"]
    if key := _result_key(message):
        results = [_result(message, key)]
    calls = _calls(message)
    only_results = bool(parts) and all(field(part, "type") == "tool_result" for part in parts)
    if role not in ("user", "assistant") or only_results:
        return Message("other", calls=calls, results=results)
    id = field(message, "id")
    return Message(
        role,
        words(field(message, "content")) or words_beside(message),
        name=field(message, "name"),
        id=None if id is None else str(id),
        spoken=not is_commentary(message),
        calls=calls,
        results=results,
        reasoning=reasoning_in(parts) or reasoning_in(field(message, "thinking_blocks")),
        attachments=attachments_in(parts),
    )


def _result_key(message: object) -> str | None:
    """Return the field that holds a tool's result, if the message is one of OpenAI's for that."""
    if field(message, "role") in ("tool", "function"):
        return "content"
    takes_text = field(message, "type") in ("function_call_output", "custom_tool_call_output")
    return "output" if takes_text else None


def _result(holder: object, key: str) -> ToolResult:
    ids = (field(holder, name) for name in ("tool_call_id", "tool_use_id", "call_id", "id"))
    id = next(filter(None, ids), None)
    text = described(field(holder, key))
    return ToolResult(id and str(id), text, field(holder, "name"), field(holder, "is_error"))


def _calls(message: object) -> dict[str, ToolCall]:
    calls = [
        *(field(message, "tool_calls") or ()),
        *filter(None, [field(message, "function_call")]),
        *(part for part in _parts(message) if field(part, "type") == "tool_use"),
    ]
    return {str(field(call, "id")): tool_call(call) for call in calls}


def tool_call(call: object) -> ToolCall:
    call = field(call, "function") or field(call, "custom") or call
    return ToolCall(field(call, "name"), field(call, "arguments") or field(call, "input"))


def field(holder: object, name: str) -> Any:
    """Read a key of a dict, or the attribute of an SDK's object."""
    return holder.get(name) if isinstance(holder, Mapping) else getattr(holder, name, None)


def _parts(message: object) -> list[Any]:
    content = field(message, "content")
    return list(content) if isinstance(content, list | tuple) else []


def _listed(content: Any) -> Any:
    return list(content) if isinstance(content, tuple) else content


def _changed(message: Any, **fields: Any) -> dict[str, Any]:
    if isinstance(message, BaseModel):
        message = message.model_dump(exclude_unset=True, exclude_none=True)
    return {**message, **fields}

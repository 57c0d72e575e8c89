"""The tools that a model gets, in any framework or over MCP. None has an argument for a user."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from memory_plugins._chat.messages import mended
from memory_plugins._chat.thread import Thread
from memory_plugins._memory import editing, forgetting, listing, recalling, writing
from memory_plugins._types.errors import InvalidInputError, NotFoundError
from memory_plugins._types.limits import check_text
from memory_plugins._types.records import Context, Record

_MOST_IDS = 100
_PROFILE_TOKENS = 300
_FIND_IDS = "Use an id exactly as search_memory shows it."


class ToolError(Exception):
    """The call did nothing. The message is for the model, and says what to do instead."""


class SearchMemory(BaseModel):
    query: str = Field(description="What to look for, as a question or a few words.")


class SaveMemory(BaseModel):
    fact: str = Field(description="One sentence that makes sense on its own.")


class UpdateMemory(BaseModel):
    id: str = Field(description="The fact's id, as search_memory shows it.")
    fact: str = Field(description="The whole corrected fact, as one sentence.")


def _as_list(given: object) -> object:
    """Some clients send a list as JSON text, and models often give one id without the list."""
    if not isinstance(given, str):
        return given
    with suppress(ValueError, RecursionError):
        if isinstance(parsed := json.loads(given), list):
            return parsed
    return [given]


class ForgetMemory(BaseModel):
    ids: Annotated[list[str], BeforeValidator(_as_list)] = Field(
        description="The memories' ids, as search_memory shows them."
    )


class GetProfile(BaseModel):
    pass


class Result(BaseModel):
    text: str = Field(description="What was found or done, written for a model.")
    ids: list[str] = Field(description="The user's records that were shown, changed or forgotten.")


@dataclass(frozen=True)
class Tool:
    """One tool, for an adapter to translate.

    Attributes:
        rule: Takes the user's memory and the arguments, and returns the result.
        failure: Starts the message of a call that did nothing.
    """

    name: str
    description: str
    arguments: type[BaseModel]
    rule: Callable[..., Result]
    effect: Literal["reads", "adds", "destroys"]
    failure: str

    def run(self, thread: Thread, positional: Sequence[object], named: Mapping[str, Any]) -> Result:
        """Return the result. A failure of the store is raised or not, as `on_error` says.

        Raises:
            ToolError: The call was wrong, or the store failed and `on_error` is "warn".
        """
        given = dict(zip(self.arguments.model_fields, positional, strict=False)) | dict(named)
        if self.effect != "reads" and thread.options.read_only:
            raise ToolError(f"{self.failure}: memory can only be read here.")
        try:
            arguments = self.arguments.model_validate(given)
        except ValidationError as error:
            raise ToolError(self.explain(error)) from None
        with thread.guarded():
            try:
                return self.rule(thread, **dict(arguments))
            except (InvalidInputError, NotFoundError) as error:
                raise ToolError(f"{self.failure}: {error}") from None
        raise ToolError(f"{self.failure}: memory is not available now.")

    def explain(self, invalid: Any) -> str:
        """Turn pydantic's error about the arguments into a message for the model."""
        problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in invalid.errors()[:3])
        names = ", ".join(self.arguments.model_fields)
        return f"{self.failure}: {'; '.join(problems)}. The arguments are: {names}."


def _search(thread: Thread, query: str, ids: bool = False) -> Result:
    if not query.strip():
        return _profile(thread, ids)
    options = thread.options
    context = recalling.context(
        thread.view(),
        mended(query),
        ids=ids,
        max_tokens=options.max_tokens,
        top_k=options.top_k,
        history=(),
        filters=options.filters,
    )
    return _shown(context, "Nothing was found in memory.")


def _profile(thread: Thread, ids: bool = False) -> Result:
    profile = recalling.context(
        thread.view(),
        None,
        ids=ids,
        max_tokens=_PROFILE_TOKENS,
        top_k=None,
        history=(),
        filters=thread.options.filters,
    )
    return _shown(profile, "Nothing is known about this user yet.")


def _shown(context: Context, if_empty: str) -> Result:
    own = (hit.record.id for hit in context.hits if not hit.record.shared)
    return Result(text=context.text or if_empty, ids=list(dict.fromkeys(own)))


def _save(thread: Thread, fact: str, ids: bool = False) -> Result:
    view, options = thread.view(), thread.options
    given = writing.Fact(content=_stated(fact), tags=options.tags, session_id=options.session_id)
    record = writing.save_fact(view.core, view.owner, given)
    return Result(text=f"Saved, with the id {record.id}." if ids else "Saved.", ids=[record.id])


def _update(thread: Thread, id: str, fact: str) -> Result:
    record = _own(thread, id)
    if record.superseded_by:
        raise InvalidInputError(f"this memory has been replaced by a newer one. {_FIND_IDS}")
    # A turn is what was said, and a standing request may hold only the user's own words.
    if record.kind != "fact" or record.memory_type == "procedural":
        what = "standing request" if record.kind == "fact" else record.kind
        raise InvalidInputError(
            f"this is a {what}, and only facts can be updated. Call save_memory with what is "
            "true now, and forget_memory if the user wants the old one gone."
        )
    view = thread.view()
    editing.update(view.core, view.owner, record.id, {"content": _stated(fact)})
    return Result(text="Updated.", ids=[record.id])


def _forget(thread: Thread, ids: list[str]) -> Result:
    if not 1 <= len(ids) <= _MOST_IDS:
        raise InvalidInputError(f"give from 1 to {_MOST_IDS} ids. {_FIND_IDS}")
    view = thread.view()
    with view.core.users.read(view.owner) as memory:
        for id in ids:
            entry = memory.entries.get(check_text(id.strip(), "id"))
            has_tags = entry and set(thread.options.tags or ()) <= set(entry.tags)
            if not (has_tags if entry else id.strip() in memory.tombstones):
                raise _unknown(id)
    selector = forgetting.Selector.checked([id.strip() for id in ids])
    gone = forgetting.forget(view.core, view.owner, selector, dry_run=False)
    text = f"Forgot {gone} {'memory' if gone == 1 else 'memories'}."
    return Result(text=text, ids=[record.id for record in gone.records])


def _own(thread: Thread, id: str) -> Record:
    view = thread.view()
    with view.core.users.read(view.owner) as memory:
        record = listing.get(memory, id.strip())
    if not record or record.shared or not set(thread.options.tags or ()) <= set(record.tags):
        raise _unknown(id)
    return record


def _unknown(id: str) -> NotFoundError:
    """Another user's id gets the same answer as one that never existed."""
    return NotFoundError(f"this user has no memory with the id {id!r}. {_FIND_IDS}")


def _stated(fact: str) -> str:
    if not fact.strip():
        raise InvalidInputError("the fact is empty.")
    return mended(fact.strip())


_SEARCH = Tool(
    "search_memory",
    "Search your long-term memory of earlier conversations with this user. "
    "Use it when they refer to something that is not in this conversation.",
    SearchMemory,
    _search,
    "reads",
    "Nothing was searched",
)
_SAVE = Tool(
    "save_memory",
    "Save a lasting fact about this user, such as a preference or a decision, "
    "for later conversations. Save only what the user said.",
    SaveMemory,
    _save,
    "adds",
    "Nothing was saved",
)
_UPDATE = Tool(
    "update_memory",
    "Correct a saved fact when the user says that it is wrong or has changed. "
    "Find its id with search_memory first.",
    UpdateMemory,
    _update,
    "destroys",
    "Nothing was updated",
)
_FORGET = Tool(
    "forget_memory",
    "Delete memories for good, also from the messages that repeat them. Use it only when the user "
    "asks you to forget something. Search first, and give the id of every memory that holds it.",
    ForgetMemory,
    _forget,
    "destroys",
    "Nothing was forgotten",
)
PROFILE = Tool(
    "get_profile",
    "Get what always matters about this user: their standing requests and main facts. "
    "Call it once at the start of a conversation.",
    GetProfile,
    _profile,
    "reads",
    "The profile was not read",
)


def offered(*, edit: bool, read_only: bool = False, profile: bool = False) -> list[Tool]:
    """Return the tools to offer. Results show ids only if there is a tool that takes them."""
    tools = [_SEARCH, _SAVE, *([PROFILE] if profile else [])]
    if read_only:
        return [tool for tool in tools if tool.effect == "reads"]
    if edit:
        return [*(replace(t, rule=partial(t.rule, ids=True)) for t in tools), _UPDATE, _FORGET]
    return tools

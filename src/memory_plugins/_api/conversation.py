"""Memory for a chat that is written against the OpenAI or the Anthropic SDK."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any
from uuid import uuid4

from memory_plugins._chat import sdks
from memory_plugins._chat.messages import Message, ToolCall, ToolResult
from memory_plugins._chat.runs import Ran
from memory_plugins._chat.thread import Thread
from memory_plugins._memory.asynchronous import async_version
from memory_plugins._types.errors import InvalidInputError
from memory_plugins._types.limits import check_text, quoted
from memory_plugins._types.records import Context, Hit, Record

_RECENT_TURNS = 10  # They stand for the request, where another object prepared it.


class Prepared(list[Any]):
    """The messages to send.

    Attributes:
        hits: The memories in them, those shown with the newest message first.
    """

    hits: list[Hit]


class Conversation:
    """One chat with one user, from `UserMemory.conversation`.

    It is cheap to make, and what it knows of the chat is in the store. Between a `prepare` and
    its `record` it also holds the request, so requests that run at once need one each.
    """

    def __init__(self, user_id: str, thread: Thread) -> None:
        self._user_id, self._thread = user_id, thread
        self._messages: list[Message] | None = None
        self._replaces: str | None = None

    def __repr__(self) -> str:
        return f"Conversation({self._user_id!r}, {self._thread.options.session_id!r})"

    def prepare(self, messages: Iterable[Any], *, replaces: str | None = None) -> Prepared:
        """Store the user's new messages, and return the messages with memory added.

        Args:
            messages: The history, ending with the user's message or with tool results. They are
                the dicts or objects of the OpenAI or Anthropic SDK, and are not changed.
            replaces: The id of the turn that the user has edited, or of the reply that is being
                regenerated. It is needed only where the history cannot show that.

        Raises:
            InvalidInputError: A message is malformed. Nothing was stored.
        """
        core, key = self._thread.view().core, (self._user_id, self._thread.options.session_id)
        written, self._messages = sdks.read_request(messages, core, key)
        self._replaces = replaces
        additions = self._thread.prepare(self._messages, replaces)
        request = Prepared(sdks.write_request(written, additions))
        request.hits = additions.hits
        return request

    def record(
        self,
        reply: Any,
        *,
        cut_off: bool = False,
        id: str | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> Record | None:
        """Store the reply to the last request. It supersedes the one that it regenerates.

        Args:
            reply: Text, the assistant's message, or the SDK's whole response.
            cut_off: Marks a reply that stopped early. A whole response says so by itself.
            id: Your own id for it.
            metadata: Any JSON-able mapping.

        Returns:
            Its record, or `None` if nothing was stored, as for a message that calls a tool.
        """
        said = sdks.read_reply(reply)
        said = replace(said, cut_off=said.cut_off or bool(cut_off))
        if self._messages is None:
            self._messages = self._thread.recent(_RECENT_TURNS)
        return self._thread.store_reply(
            self._messages, said, id=id, metadata=metadata, is_regenerated=bool(self._replaces)
        )

    def record_tool(
        self,
        name: str,
        arguments: Mapping[str, Any] | str | None,
        result: str,
        *,
        failed: bool | None = None,
        id: str | None = None,
    ) -> Context:
        """Store one run of a tool, for a caller who has no history to give to `prepare`.

        Args:
            name: The tool's. It need not be in `record_tools`.
            arguments: Those of the call, as a mapping or as JSON.
            result: What the tool returned, or its error.
            failed: Without it, a result counts as failed if it has the form of an error.
            id: The call's id. The same run with the same id is stored once.

        Returns:
            The lessons for its error, to show to the model. It is empty if there are none.
        """
        if not isinstance(result, str):
            raise InvalidInputError(f"result must be a string, not {type(result).__name__}.")
        if not isinstance(failed, bool | None):
            raise InvalidInputError(f"failed must be True, False or None, not {quoted(failed)}.")
        call_id = uuid4().hex if id is None else check_text(id, "id")
        call = ToolCall(check_text(name, "name"), arguments)
        return self._thread.store_run(Ran(call, ToolResult(call_id, result, is_error=failed)))

    aprepare = async_version(prepare)
    arecord = async_version(record)
    arecord_tool = async_version(record_tool)

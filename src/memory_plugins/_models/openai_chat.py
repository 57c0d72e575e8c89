"""A chat model on any OpenAI-compatible server."""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import Any, NamedTuple

from openai import APIStatusError

from memory_plugins._models.chat import LLMUnavailableError, Reply, Request, field
from memory_plugins._models.failures import BodyError, calling_llm, complaint, status_of
from memory_plugins._models.openai_client import async_twin, connect
from memory_plugins._models.openai_dialect import MOST_ROOM_TO_THINK, Dialect
from memory_plugins._models.responses import is_cut_off, text_of_part, tokens_used
from memory_plugins._types.errors import InvalidInputError, LLMError
from memory_plugins._types.limits import check_count, check_metadata, check_text

_SHORTEST_ANSWER = 100
_QUOTA = re.compile(r"limit:? (\d+), requested:? ~?(\d+)")


class Piece(NamedTuple):
    """A part of a streamed reply. `cut_off` is set on the last, if the reply stopped early."""

    text: str = ""
    reasoning: str = ""
    cut_off: bool = False


class OpenAIChat:
    """A chat model on OpenAI, Groq, Ollama, llama.cpp, vLLM or any server with their API.

    Args:
        model: The model's name on that server.
        base_url: Such as `"http://localhost:11434/v1"`. The default is `OPENAI_BASE_URL` if
            that is set, else OpenAI.
        api_key: The default is `OPENAI_API_KEY` for OpenAI, `GROQ_API_KEY` for Groq, and no key
            for any other server.
        timeout: Seconds to wait for a reply.
        max_tokens: The limit for every reply, its thinking included. By default each call asks
            for what it needs, and for more if the model turns out to think.
        extra_body: Further fields for every request, such as `{"reasoning_effort": "low"}`.
    """

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        timeout: float = 120,
        max_tokens: int | None = None,
        extra_body: Mapping[str, Any] | None = None,
    ) -> None:
        self.model = check_text(model, "model")
        self._max_tokens = None if max_tokens is None else check_count(max_tokens, "max_tokens")
        self._extra_body = _checked_body(extra_body)
        # The worker retries, with back-off, and meanwhile shows the failure.
        self._client = connect(base_url, api_key, timeout, retries=0)
        self._dialect = Dialect()

    def __repr__(self) -> str:
        return f"OpenAIChat({self.model!r})"

    def _complete(self, request: Request) -> Reply:
        with calling_llm(self._client.api_key):
            response = self._negotiate(request)
            reply = _read(response)
            may_grow = self._dialect.room < MOST_ROOM_TO_THINK and not self._max_tokens
            if reply.truncated and may_grow and _has_thought(response):
                self._dialect = replace(self._dialect, room=MOST_ROOM_TO_THINK, spent=())
                response = self._negotiate(request)
                again = _read(response)
                reply = replace(
                    again,
                    prompt_tokens=reply.prompt_tokens + again.prompt_tokens,
                    completion_tokens=reply.completion_tokens + again.completion_tokens,
                )
            if not reply.truncated:
                thinking = _thinking_tokens(response.usage)
                spent = max(thinking, tokens_used(response.usage)[1])
                self._dialect = self._dialect.having_spent(spent, is_exact=thinking > 0)
            return reply

    def _negotiate(self, request: Request) -> Any:
        """Send the request in simpler and simpler forms, and remember the one that is accepted."""
        dialect, lasting, fitting = self._dialect, True, None
        while True:
            tokens = fitting or self._max_tokens or dialect.tokens(request)
            try:
                response = self._client.chat.completions.create(
                    model=self.model,
                    extra_body=self._extra_body,
                    **dialect.arguments(request, tokens),
                )
                _raise_if_error(response)
            except (APIStatusError, BodyError) as error:
                refusal, status = complaint(error).lower(), status_of(error)
                if status == 413 and dialect.limit and (found := _QUOTA.search(refusal)):
                    quota, requested = map(int, found.groups())
                    fitting = tokens - (requested - quota)
                    if not _SHORTEST_ANSWER <= fitting < tokens:
                        raise
                    dialect = replace(dialect, quota=quota)
                    continue
                if status not in (400, 422) and not (status == 404 and "param" in refusal):
                    raise
                # These are verdicts on one reply (Groq) or one schema, and not on the model.
                if field(error, "code") == "json_validate_failed" or "invalid schema" in refusal:
                    refusal, lasting = "json", False
                if (following := dialect.after(refusal, request)) == dialect:
                    raise
                dialect = following
            else:
                if lasting:
                    self._dialect = dialect
                return response

    async def _astream(self, messages: Sequence[Mapping[str, Any]]) -> AsyncIterator[Piece]:
        """Yield a reply as it arrives. Cancelling it closes the connection at once."""
        has_text = has_ended = False
        with calling_llm(self._client.api_key):
            # Loading the certificates for a new client would hold up the event loop.
            client = await asyncio.to_thread(async_twin, self._client)
            async with client, AsyncExitStack() as stack:
                response = await self._open_stream(client, messages, stack)
                try:
                    # The SDK's own parser hides whether a stream ended with [DONE].
                    async for line in response.iter_lines():
                        data = line.removeprefix("data:").strip() if line[:5] == "data:" else ""
                        if data == "[DONE]":
                            has_ended = True
                            break
                        _raise_if_error(chunk := json.loads(data or "{}"))
                        has_ended |= bool(field(_choice(chunk), "finish_reason"))
                        if any(piece := _piece(chunk)):
                            has_text |= bool(piece.text)
                            yield piece
                except Exception as error:
                    if isinstance(error, BodyError) or not has_text:
                        raise
        if not has_text:
            raise LLMError(
                "The LLM's reply was empty.", in_python="Check base_url and the model's name."
            )
        if not has_ended:
            yield Piece(cut_off=True)

    async def _open_stream(
        self, client: Any, messages: Sequence[Mapping[str, Any]], stack: AsyncExitStack
    ) -> Any:
        create = client.chat.completions.with_streaming_response.create
        arguments = {"model": self.model, "messages": list(messages), "stream": True}
        name = self._dialect.limit or "max_tokens"
        while True:
            limit = {name: self._max_tokens} if self._max_tokens else {}
            try:
                opening = create(extra_body=self._extra_body, **arguments, **limit)
                return await stack.enter_async_context(opening)
            except APIStatusError as error:
                if "max_tokens" not in limit or "max_completion_tokens" not in complaint(error):
                    raise
                name = "max_completion_tokens"


def _checked_body(body: object) -> dict[str, Any]:
    try:
        checked = check_metadata(body)
    except InvalidInputError as error:
        raise InvalidInputError(str(error).replace("metadata", "extra_body")) from None
    if ours := sorted(checked.keys() & {"model", "messages", "stream"}):
        raise InvalidInputError(f"extra_body cannot set {ours[0]!r}, which each call sets itself.")
    return checked


def _choice(response: object) -> Any:
    return (field(response, "choices") or [None])[0]


def _raise_if_error(response: object) -> None:
    if error := field(response, "error") or field(_choice(response), "error"):
        raise BodyError(error)


def _text(content: object) -> str:
    """Mistral's reasoning models answer in typed parts."""
    parts = content if isinstance(content, list) else [content]
    return "".join(filter(None, map(text_of_part, parts)))


def _piece(chunk: object) -> Piece:
    delta = field(_choice(chunk), "delta")  # Azure's content filter sends chunks with none.
    content = field(delta, "content")
    parts = content if isinstance(content, list) else []
    thinking = [
        field(delta, "reasoning", "reasoning_content"),
        *(field(p, "thinking") for p in parts),
    ]
    return Piece(_text(content), "".join(map(_text, thinking)), is_cut_off(_choice(chunk)))


def _read(response: Any) -> Reply:
    if not (message := field(choice := _choice(response), "message")):
        raise LLMUnavailableError(
            "The LLM's server answered, but not with a chat completion. "
            "Check base_url, which usually ends in /v1.",
            code="wrong_address",
        )
    if message.refusal or choice.finish_reason == "content_filter":
        raise LLMError("The LLM declined to answer. Another model may accept this text.")
    return Reply(_text(message.content), *tokens_used(response.usage), is_cut_off(choice))


def _has_thought(response: Any) -> bool:
    message = _choice(response).message
    text = _text(message.content)
    shown = not text.strip() or "<think" in text or field(message, "reasoning", "reasoning_content")
    return bool(shown or _thinking_tokens(response.usage))


def _thinking_tokens(usage: object) -> int:
    """Gemini counts them only in the total."""
    total, prompt, answer = (
        field(usage, f"{name}_tokens") or 0 for name in ("total", "prompt", "completion")
    )
    reported = field(field(usage, "completion_tokens_details"), "reasoning_tokens")
    return int(reported or max(total - prompt - answer, 0))

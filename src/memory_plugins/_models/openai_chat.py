"""A chat model on any OpenAI-compatible server."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from openai import BadRequestError, UnprocessableEntityError

from memory_plugins._models.chat import LLMUnavailableError, Reply, Request
from memory_plugins._models.failures import calling_llm
from memory_plugins._models.openai_client import connect
from memory_plugins._vocabulary.errors import LLMError
from memory_plugins._vocabulary.limits import check_text

_ROOM_TO_THINK = 6000  # tokens, which count against the same limit as the answer


@dataclass(frozen=True)
class _Dialect:
    """What this model accepts. No server lists that, so it is learned from refusals."""

    format: Literal["json_schema", "json_object", "text"] = "json_schema"
    limit: Literal["max_tokens", "max_completion_tokens"] | None = "max_tokens"
    temperature: bool = True
    system_role: bool = True
    thinks: bool = False

    def arguments(self, request: Request) -> dict[str, Any]:
        messages = request.messages()
        if not self.system_role:
            messages[:2] = [("user", f"{request.system}\n\n{messages[1][1]}")]
        arguments: dict[str, Any] = {
            "messages": [{"role": role, "content": content} for role, content in messages]
        }
        if self.limit:
            arguments[self.limit] = request.max_tokens + _ROOM_TO_THINK * self.thinks
        if self.temperature:
            arguments["temperature"] = 0
        if request.schema and self.format == "json_schema":
            schema = {"name": request.task, "schema": request.schema, "strict": True}
            arguments["response_format"] = {"type": self.format, "json_schema": schema}
        elif request.schema and self.format == "json_object":
            arguments["response_format"] = {"type": self.format}
        return arguments

    def after(self, refusal: str, request: Request) -> "_Dialect":
        """Return the dialect to try next, or this one if the refusal is about something else."""
        if re.search("too large|context length|less than or equal", refusal):
            return replace(self, limit=None)  # vLLM refuses a limit that its context cannot hold.
        if "max_completion_tokens" in refusal and self.limit == "max_tokens":
            return replace(self, limit="max_completion_tokens", thinks=True)
        if "temperature" in refusal and self.temperature:
            return replace(self, temperature=False)
        if request.schema and re.search("json|schema|response.format|grammar", refusal):
            return replace(self, format="json_object" if self.format == "json_schema" else "text")
        if re.search("system|developer instruction|roles must alternate", refusal):
            return replace(self, system_role=False)
        return self


class OpenAIChat:
    """A chat model on OpenAI, Groq, Ollama, llama.cpp, vLLM or any server with their API.

    Args:
        model: The model's name on that server.
        base_url: Such as `"http://localhost:11434/v1"`. The default is `OPENAI_BASE_URL` if
            that is set, else OpenAI.
        api_key: The default is `OPENAI_API_KEY` for OpenAI, `GROQ_API_KEY` for Groq, and no key
            for any other server.
        timeout: Seconds to wait for a reply.
    """

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        timeout: float = 120,
    ) -> None:
        self.model = check_text(model, "model")
        # The worker retries, with back-off, and meanwhile shows the failure.
        self._client = connect(base_url, api_key, timeout, retries=0)
        self._dialect = _Dialect()

    def __repr__(self) -> str:
        return f"OpenAIChat({self.model!r})"

    def _complete(self, request: Request) -> Reply:
        with calling_llm(self._client.api_key):
            reply, thought = self._negotiate(request)
            if reply.truncated and thought and not self._dialect.thinks:
                self._dialect = replace(self._dialect, thinks=True)
                again, _ = self._negotiate(request)
                return replace(
                    again,
                    prompt_tokens=reply.prompt_tokens + again.prompt_tokens,
                    completion_tokens=reply.completion_tokens + again.completion_tokens,
                )
            return reply

    def _negotiate(self, request: Request) -> tuple[Reply, bool]:
        dialect, lasting = self._dialect, True
        while True:
            try:
                response = self._client.chat.completions.create(
                    model=self.model, **dialect.arguments(request)
                )
            except (BadRequestError, UnprocessableEntityError) as error:
                refusal = str(error).lower()
                # These are verdicts on one reply (Groq) or one schema, and not on the model.
                if error.code == "json_validate_failed" or "invalid schema" in refusal:
                    refusal, lasting = "json", False
                if (following := dialect.after(refusal, request)) == dialect:
                    raise
                dialect = following
            else:
                if lasting:
                    self._dialect = dialect
                return _read(response)

    def _stream(self, messages: Sequence[Mapping[str, str]]) -> Iterator[str]:
        """Yield the pieces of a reply as they arrive."""
        sent: Any = [dict(message) for message in messages]
        silent = True
        with (
            calling_llm(self._client.api_key),
            self._client.chat.completions.create(
                model=self.model, messages=sent, stream=True
            ) as chunks,
        ):
            for chunk in chunks:
                if chunk.choices and (piece := chunk.choices[0].delta.content):
                    silent = False
                    yield piece
        if silent:
            raise LLMError("The LLM's reply was empty. Check base_url and the model's name.")


def _read(response: Any) -> tuple[Reply, bool]:
    """Return the reply, and whether the model spent tokens on thinking."""
    if not getattr(response, "choices", None):
        raise LLMUnavailableError(
            "The LLM's server answered, but not with a chat completion. "
            "Check base_url, which usually ends in /v1."
        )
    choice, usage = response.choices[0], response.usage
    if choice.message.refusal or choice.finish_reason == "content_filter":
        raise LLMError("The LLM declined to answer. Another model may accept this text.")
    text = choice.message.content or ""
    if isinstance(text, list):  # Mistral's reasoning models answer in typed parts.
        text = "".join(part.get("text", "") for part in text)
    thought = (
        not text.strip()
        or "<think" in text
        or any(getattr(choice.message, name, None) for name in ("reasoning", "reasoning_content"))
        or getattr(getattr(usage, "completion_tokens_details", None), "reasoning_tokens", None)
    )
    used = (getattr(usage, name, 0) or 0 for name in ("prompt_tokens", "completion_tokens"))
    return Reply(text, next(used), next(used), choice.finish_reason == "length"), bool(thought)

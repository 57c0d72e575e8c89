"""The parameters that a model on an OpenAI-compatible server accepts."""

import re
from dataclasses import dataclass, replace
from typing import Any, Literal

from memory_plugins._models.chat import Request
from memory_plugins._text.tokens import estimate

# These are in tokens, which count against the same limit as the answer.
MOST_ROOM_TO_THINK = 6000
_LEAST_ROOM_TO_THINK = 1000
_REPLIES_WATCHED = 3
# Gemini and OpenRouter often refuse a parameter without naming it.
_UNNAMED = "invalid argument|provider returned error|requested parameters"


@dataclass(frozen=True)
class Dialect:
    """What this model accepts. No server lists that, so it is learned from refusals.

    Attributes:
        room: The tokens that are added to the limit for thinking.
        spent: The tokens that the last few replies used, while `room` was given.
        quota: The most that the prompt and the limit may come to, as on Groq's free tier.
    """

    format: Literal["json_schema", "json_object", "text"] = "json_schema"
    limit: Literal["max_tokens", "max_completion_tokens"] | None = "max_tokens"
    temperature: bool = True
    system_role: bool = True
    room: int = 0
    spent: tuple[int, ...] = ()
    quota: int | None = None

    def tokens(self, request: Request) -> int:
        wanted = request.max_tokens + self.room
        if self.quota is None:
            return wanted
        prompt = sum(estimate(text) for _, text in request.messages())
        return max(min(wanted, self.quota - prompt), request.max_tokens)

    def arguments(self, request: Request, tokens: int) -> dict[str, Any]:
        messages = request.messages()
        if not self.system_role:
            messages[:2] = [("user", f"{request.system}\n\n{messages[1][1]}")]
        arguments: dict[str, Any] = {
            "messages": [{"role": role, "content": content} for role, content in messages]
        }
        if self.limit:
            arguments[self.limit] = tokens
        if self.temperature:
            arguments["temperature"] = 0
        if request.schema and self.format == "json_schema":
            schema = {"name": request.task, "schema": request.schema, "strict": True}
            arguments["response_format"] = {"type": self.format, "json_schema": schema}
        elif request.schema and self.format == "json_object":
            arguments["response_format"] = {"type": self.format}
        return arguments

    def after(self, refusal: str, request: Request) -> "Dialect":
        """Return the dialect to try next, or this one if the refusal is about something else."""
        refusal = refusal.replace("invalid json payload", "")  # Gemini says so of any parameter.
        simpler = replace(self, format="json_object" if self.format == "json_schema" else "text")
        has_format = bool(request.schema) and self.format != "text"
        if has_format and "grammar" in refusal:
            return simpler
        if re.search("too large|context length|less than or equal", refusal):
            return replace(self, limit=None)  # vLLM refuses a limit that its context cannot hold.
        if "max_completion_tokens" in refusal and self.limit == "max_tokens":
            return replace(self, limit="max_completion_tokens", room=MOST_ROOM_TO_THINK)
        if "temperature" in refusal and self.temperature:
            return replace(self, temperature=False)
        if has_format and re.search("json|schema|response.?format|structured.output", refusal):
            return simpler
        if re.search("system|developer instruction|roles must alternate", refusal):
            return replace(self, system_role=False)
        if re.search("max_?(output_?|completion_)?tokens", refusal):
            return replace(self, limit=None)
        if re.search(_UNNAMED, refusal):
            return simpler if has_format else replace(self, temperature=False)
        return self

    def having_spent(self, tokens: int, *, is_exact: bool) -> "Dialect":
        """Some providers charge the whole limit to a quota, so give back room that is not used."""
        spent = (*self.spent, tokens)[-_REPLIES_WATCHED:]
        if not (self.room and tokens):
            return self
        if len(spent) < _REPLIES_WATCHED and not is_exact:
            return replace(self, spent=spent)
        room = min(max(2 * max(spent), _LEAST_ROOM_TO_THINK), MOST_ROOM_TO_THINK)
        return replace(self, room=room, spent=spent)

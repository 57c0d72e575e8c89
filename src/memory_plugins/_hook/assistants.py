"""The assistants' events, answers and settings, as their documentation gives them."""

import json
import os
import re
from typing import Any, Literal, NamedTuple

Assistant = Literal["claude-code", "codex", "gemini-cli"]
Kind = Literal["start", "prompt", "tool", "reply", "end"]

_KINDS: dict[str, Kind] = {
    "SessionStart": "start",
    "UserPromptSubmit": "prompt",
    "BeforeAgent": "prompt",
    "PostToolUse": "tool",
    "PostToolUseFailure": "tool",
    "AfterTool": "tool",
    "Stop": "reply",
    "AfterAgent": "reply",
    "SessionEnd": "end",
}
_EVENTS: dict[Assistant, tuple[str, ...]] = {
    "claude-code": ("UserPromptSubmit", "PostToolUse", "PostToolUseFailure", "Stop"),
    "codex": ("UserPromptSubmit", "PostToolUse", "Stop"),
    "gemini-cli": ("BeforeAgent", "AfterTool", "AfterAgent"),
}
FILES: dict[Assistant, str] = {
    "claude-code": "~/.claude/settings.json",
    "codex": "~/.codex/hooks.json",
    "gemini-cli": "~/.gemini/settings.json",
}
# Claude Code submits a sub-agent's report as a prompt, and only this envelope tells it apart.
_ENVELOPE = re.compile(r"\s*<(\w+-[\w-]+)[ >].*</\1>\s*", re.DOTALL)
_EXIT_STATUS = re.compile(r"^(?:Exit [Cc]ode:|Process exited with code) (-?\d+)$", re.MULTILINE)
# These arguments of the shell tools differ between calls that do the same.
_INCIDENTAL = ("description", "timeout")


class Event(NamedTuple):
    """What happened in a session.

    Attributes:
        name: The assistant's own name for it.
        text: The prompt, the reply or the tool's result.
        failed: `None` if the assistant does not say.
    """

    kind: Kind
    name: str
    session_id: str
    folder: str
    text: str = ""
    tool: str = ""
    arguments: Any = None
    failed: bool | None = None
    call_id: str | None = None


def read(given: Any) -> Event | None:
    """Translate an event, or return `None` if it has nothing for memory."""
    if not isinstance(given, dict):
        raise ValueError("The event must be a JSON object.")
    name = _text(given, "hook_event_name")
    if not (kind := _KINDS.get(name)) or given.get("is_interrupt"):
        return None
    # An assistant's `cwd` follows its shell, and this stays where the session began.
    folder = os.environ.get("CLAUDE_PROJECT_DIR") or _text(given, "cwd")
    event = Event(kind, name, _text(given, "session_id"), folder)
    if kind == "tool":
        return _with_run(event, given)
    if kind == "prompt":
        text = _text(given, "prompt")
        is_typed = text.strip() and not given.get("agent_id") and not _ENVELOPE.fullmatch(text)
        return event._replace(text=text) if is_typed else None
    if kind == "reply":
        reply = given.get("last_assistant_message") or given.get("prompt_response")
        return event._replace(text=reply) if isinstance(reply, str) else None
    return event


def _text(given: dict[str, Any], key: str) -> str:
    if not isinstance(value := given.get(key), str):
        raise ValueError(f'The event needs a string as its "{key}".')
    return value


def _with_run(event: Event, given: dict[str, Any]) -> Event:
    arguments = given.get("tool_input")
    if isinstance(arguments, dict) and "command" in arguments:
        arguments = {key: value for key, value in arguments.items() if key not in _INCIDENTAL}
    if event.name == "PostToolUseFailure":
        result, failed = given.get("error"), True
    else:
        result, failed = _outcome(given.get("tool_response"))
    return event._replace(
        text=result if isinstance(result, str) else json.dumps(result, ensure_ascii=False),
        tool=_text(given, "tool_name"),
        arguments=arguments,
        failed=failed,
        call_id=given.get("tool_use_id"),
    )


def _outcome(response: Any) -> tuple[Any, Any]:
    """Gemini CLI and Codex give a command's exit status, if at all, in the text for the model."""
    if isinstance(response, str):
        status = _EXIT_STATUS.search(response)
        return response, status[1] != "0" if status else None
    if not isinstance(response, dict):
        return response, False
    if "llmContent" in response:
        result, failed = _outcome(response["llmContent"])
        return result, bool(failed or response.get("error"))
    if "stdout" in response:
        return f"{response['stdout']}\n{response.get('stderr', '')}".strip(), False
    return response, bool(response.get("isError"))


def adding(event: Event, memory: str) -> dict[str, Any]:
    """Return the answer that adds memory to what the model reads next."""
    output = {"hookEventName": event.name, "additionalContext": memory}
    return {"hookSpecificOutput": output} if memory else {}


def warning(reason: object) -> dict[str, Any]:
    """Return the answer that tells the user, and not the model, what went wrong."""
    return {"systemMessage": f"Going on without memory-plugins. {reason}"}


def settings(assistant: Assistant, command: str) -> dict[str, Any]:
    hooks = [{"hooks": [{"type": "command", "command": command}]}]
    return {"hooks": dict.fromkeys(("SessionStart", *_EVENTS[assistant], "SessionEnd"), hooks)}

"""What a model's message says, in the shapes that providers and frameworks give it."""

import re
from itertools import groupby

from memory_plugins._models.chat import field

TEXT_PARTS = ("text", "input_text", "output_text")

# A small model may also open its reply by echoing the memory that it was given.
_TAGS = ("think", "thinking", "thought", "reasoning", "recalled_memory")
_OPENINGS = (*(f"<{tag}>" for tag in _TAGS), "[THINK]")
_LEADING = re.compile(
    rf"\s*(?:<({'|'.join(_TAGS)})>.*?(?:</\1>|\Z)|\[THINK\].*?(?:\[/THINK\]|\Z))\s*", re.DOTALL
)
_TAG = re.compile(rf"</?(?:{'|'.join(_TAGS)})>|\[/?THINK\]")
_HALF_TAG = re.compile(r"[<\[](?:/\w*)?\Z")
# Some chat templates put the opening tag in the prompt, so the reply has only the closing one.
_UNOPENED = re.compile(r"(?:(?!<think>|```).)*?(?:\n</think>|</think>\n)\s*", re.DOTALL)
_STOP_FIELDS = ("finish_reason", "stop_reason", "stopReason", "done_reason", "status")
_EARLY_STOPS = {
    "length",
    "max_tokens",
    "model_length",
    "model_context_window_exceeded",
    "content_filter",
    "refusal",
    "incomplete",
    "in_progress",
    "failed",
    "cancelled",
}


def text_of_part(part: object) -> str | None:
    """Return a content part's text, or `None` for a picture, reasoning or a tool call."""
    if isinstance(part, str):
        return part
    if field(part, "thought") or is_commentary(part):  # Gemini marks its reasoning as a thought.
        return None
    kind = field(part, "type")  # Bedrock's parts have none.
    text = field(part, "refusal" if kind == "refusal" else "text")
    return text if kind in (*TEXT_PARTS, "refusal", None) and isinstance(text, str) else None


def words(content: object) -> str:
    """Return the text of a message's content, which is a string or a list of parts."""
    if not isinstance(content, list | tuple):
        return text_of_part(content) or ""
    texts = []
    for is_text, group in groupby(content, key=lambda part: text_of_part(part) is not None):
        parts = list(group) if is_text else []
        # Claude gives each cited stretch of a sentence its own block. A tool call ends the passage.
        cited = any(field(part, "citations", "annotations") for part in parts)
        texts.append(("" if cited else "\n").join(filter(None, map(text_of_part, parts))))
    return "\n".join(filter(None, texts))


def words_beside(message: object) -> str:
    """Return a refusal or a spoken reply's transcript, which OpenAI puts beside the content."""
    return words(field(message, "refusal") or field(field(message, "audio"), "transcript"))


def is_commentary(holder: object) -> bool:
    """Whether OpenAI marked a message or a part as said while the model was still working."""
    return bool((field(holder, "phase") or field(field(holder, "extras"), "phase")) == "commentary")


def is_paused(response: object) -> bool:
    """Whether Claude stopped among its server's tools, and goes on when it is called again."""
    return bool(field(response, "stop_reason") == "pause_turn")


def split_reasoning(text: str) -> tuple[str, str]:
    """Return the reasoning that a reply opens with, and its answer. Later tags are the answer's."""
    start = 0
    while found := _LEADING.match(text, start):
        start = found.end()
    if not start and "</think>" in text and (found := _UNOPENED.match(text)):
        start = found.end()
    return _TAG.sub("", text[:start]).strip(), text[start:]


def split_partial(text: str) -> tuple[str, str]:
    """Do the same for a reply that is still arriving, and may end in the middle of a tag."""
    reasoning, answer = split_reasoning(text)
    if any(opening.startswith(answer.lstrip()) for opening in _OPENINGS):
        return _HALF_TAG.sub("", reasoning).rstrip(), ""
    return reasoning, answer


def tokens_used(usage: object) -> tuple[int, int]:
    """Return the tokens of the prompt and of the reply, by any provider's names for them."""
    prompt = ("prompt_tokens", "input_tokens", "inputTokens", "prompt_token_count")
    reply = ("completion_tokens", "output_tokens", "outputTokens", "candidates_token_count")
    return field(usage, *prompt) or 0, field(usage, *reply) or 0


def is_cut_off(*details: object) -> bool:
    """Whether a response, a choice or a message's metadata says that the reply stopped early."""
    reasons = (field(holder, name) for holder in details for name in _STOP_FIELDS)
    return any(str(getattr(each, "name", each)).lower() in _EARLY_STOPS for each in reasons)

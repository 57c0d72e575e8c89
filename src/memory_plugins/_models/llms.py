"""Any LLM, as one blocking function."""

from collections.abc import Callable
from contextvars import Context
from dataclasses import replace
from functools import partial
from typing import Any

from memory_plugins._models.chat import Complete, Reply, Request, field, is_a
from memory_plugins._models.failures import calling_llm
from memory_plugins._models.responses import is_cut_off, tokens_used, words
from memory_plugins._types.errors import InvalidInputError, LLMError

_WRAPPED = ("bound", "runnable", "default")  # LangChain's wrappers keep their model in these.
_MOST_CHARS = 500_000  # This counts a reply's thinking too.


def as_complete(llm: object) -> Complete:
    """Accept one of our models, or LangChain's or LlamaIndex's."""
    call: Complete
    # The frameworks come first: some of their models have a `_complete` of their own.
    if _is_langchain_model(llm):
        call = partial(_langchain, _without_callbacks(llm))
    elif is_a(llm, "llama_index.core.base.llms.base", "BaseLLM"):
        call = partial(_llama_index, llm)
    elif hasattr(llm, "_complete") and not isinstance(llm, type):
        call = llm._complete
    elif callable(own := getattr(llm, "complete", None)) and not isinstance(llm, type):
        call = partial(_custom, own)
    else:
        raise InvalidInputError(
            'llm must be a model object: OpenAIChat("model-name"), a LangChain chat model or LLM, '
            f"a LlamaIndex LLM, or an object with complete(), not {type(llm).__name__}."
        )

    def complete(request: Request) -> Reply:
        with calling_llm():
            # The frameworks pass callbacks down in context variables, so this call gets none.
            reply = Context().run(call, request)
        if len(reply.text) > _MOST_CHARS:  # A model that repeats itself without end.
            return replace(reply, text=reply.text[:_MOST_CHARS], truncated=True)
        return reply

    return complete


def _custom(complete: Callable[..., object], request: Request) -> Reply:
    messages = [{"role": role, "content": text} for role, text in request.messages()]
    text = complete(messages, max_tokens=request.max_tokens, schema=request.schema)
    if not isinstance(text, str):
        raise LLMError(f"The LLM's complete() must return a string, not {type(text).__name__}.")
    return Reply(text)


def _is_langchain_model(llm: Any) -> bool:
    """Also true of what `bind`, `with_retry`, `with_fallbacks` and `init_chat_model` return."""
    if not is_a(llm, "langchain_core.runnables.base", "Runnable"):
        return False
    return (
        is_a(llm, "langchain_core.language_models.base", "BaseLanguageModel")
        or is_a(llm, "langchain.chat_models.base", "_ConfigurableModel")
        or any(_is_langchain_model(vars(llm).get(key)) for key in _WRAPPED)
    )


def _without_callbacks(llm: Any) -> Any:
    """A model's own callbacks feed the user's stream. Returns a copy if it has any."""
    fields = vars(llm)
    changes = {key: _without_callbacks(fields[key]) for key in _WRAPPED if fields.get(key)}
    if fields.get("fallbacks"):
        changes["fallbacks"] = [_without_callbacks(model) for model in llm.fallbacks]
    if fields.get("callbacks"):
        changes["callbacks"] = None
    if "bound" in fields:
        changes["config"] = {key: value for key, value in llm.config.items() if key != "callbacks"}
    return llm.model_copy(update=changes) if changes else llm


def _langchain(llm: Any, request: Request) -> Reply:
    message = llm.invoke(request.messages(), {"tags": ["nostream"]})
    if isinstance(message, str):
        return Reply(message)
    usage = getattr(message, "usage_metadata", None)
    return Reply(words(message.content), *tokens_used(usage), is_cut_off(message.response_metadata))


def _llama_index(llm: Any, request: Request) -> Reply:
    from llama_index.core.base.llms.types import ChatMessage

    response = llm.chat([ChatMessage(role=role, content=text) for role, text in request.messages()])
    usage = field(response.raw, "usage", "usage_metadata") or response.additional_kwargs
    text = response.message.content or ""
    return Reply(text, *tokens_used(usage), is_cut_off(*endings_of(response)))


def endings_of(response: Any) -> tuple[object, ...]:
    """Return the places where a LlamaIndex response may say why it ended."""
    choice = (field(response.raw, "choices", "candidates") or [None])[0]
    whole = field(response.raw, "response")  # The last event of a Responses API stream.
    return choice, whole, response.raw, response.message.additional_kwargs

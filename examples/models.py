"""The models that the examples use: a real one if it is configured, else a scripted stand-in.

Set OPENAI_API_KEY, or OPENAI_BASE_URL for a server such as Ollama, and name the model in
OPENAI_MODEL. In your own code, pass the model that you already have.
"""

import os
from types import SimpleNamespace

from memory_plugins import OpenAIChat

REAL = bool(os.environ.get("OPENAI_API_KEY") or os.environ.get("OPENAI_BASE_URL"))
NAME = os.environ.get("OPENAI_MODEL", "gpt-5.4-mini")
URL = os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com/v1"
KEY = os.environ.get("OPENAI_API_KEY") or "none"

NOTICE = (
    f"Using the model {NAME}."
    if REAL
    else "No model is configured, so replies are scripted: they quote what memory put in the "
    "prompt.\nStoring, summarising and recalling are real. Facts need a model."
)


def store_llm():
    """The model that writes summaries and facts. With none, summaries are extractive."""
    return OpenAIChat(NAME) if REAL else None


def langchain_model():
    if REAL:
        from langchain_openai import ChatOpenAI  # pip install langchain-openai

        return ChatOpenAI(model=NAME, base_url=URL, api_key=KEY)

    from langchain_core.language_models import SimpleChatModel

    class Scripted(SimpleChatModel):
        _llm_type = property(lambda self: "scripted")

        def bind_tools(self, tools, **options):
            return self

        def _call(self, messages, *args, **kwargs):
            return _scripted_reply(messages[-1].text)

    return Scripted()


def llama_index_model():
    if REAL:
        # pip install llama-index-llms-openai-like
        from llama_index.llms.openai_like import OpenAILike

        return OpenAILike(
            model=NAME,
            api_base=URL,
            api_key=KEY,
            temperature=1,
            is_chat_model=True,
            is_function_calling_model=True,
        )

    from llama_index.core.llms import ChatMessage
    from llama_index.core.llms.mock import MockFunctionCallingLLM

    def respond(messages, **kwargs):
        return ChatMessage(role="assistant", content=_scripted_reply(messages[-1].content))

    return MockFunctionCallingLLM(response_generator=respond, is_chat_model=True)


def openai_client():
    import openai

    if REAL:
        return openai.OpenAI(base_url=URL, api_key=KEY)

    def create(model, messages):
        message = {"role": "assistant", "content": _scripted_reply(messages[-1]["content"])}
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        return openai.types.chat.ChatCompletion.construct(choices=[choice])

    return SimpleNamespace(chat=SimpleNamespace(completions=SimpleNamespace(create=create)))


def _scripted_reply(prompt):
    recalled = prompt.partition("<recalled_memory>")[2].partition("</recalled_memory>")[0]
    lines = [line for line in recalled.splitlines() if line.startswith("- ")]
    quoted = [line for line in lines if "] assistant: " not in line]
    return "\n".join(["(scripted) I was reminded of:", *quoted]) if quoted else "(scripted) Noted."

"""Chat models that play a script and keep their prompts, one for each framework."""

import json
from dataclasses import dataclass, field
from uuid import uuid4

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from llama_index.core.base.llms.types import ChatMessage, TextBlock, ToolCallBlock
from llama_index.core.llms.mock import MockFunctionCallingLLM

PREAMBLE = "One moment while I look."
TOOL_RESULT = "RAW-TOOL-RESULT"


@dataclass
class Call:
    name: str = "look_up"
    args: dict = field(default_factory=lambda: {"what": "RAW-TOOL-ARGUMENT"})


class Cut(str):
    """A reply that reaches the model's token limit."""


during_a_look_up = []
"""Functions that the next calls of the tool run, one each."""


def look_up(what: str) -> str:
    """Look something up."""
    if during_a_look_up:
        during_a_look_up.pop(0)()
    return TOOL_RESULT


class Script:
    """Steps are replies, `Call`s and exceptions. When they run out, the reply is "Noted."."""

    def __init__(self, *steps):
        self.steps = list(steps)
        self.prompts = []

    def play(self, prompt):
        self.prompts.append(prompt)
        step = self.steps.pop(0) if self.steps else "Noted."
        if isinstance(step, Exception):
            raise step
        return step

    @property
    def prompt(self):
        """All the text of the last prompt."""
        return "\n".join(text for _, text in self.prompts[-1])

    @property
    def roles(self):
        return [role for role, _ in self.prompts[-1]]


class LangChainModel(BaseChatModel):
    script: Script

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **kwargs):
        return self

    def _reply(self, messages):
        step = self.script.play([(message.type, str(message.text)) for message in messages])
        if isinstance(step, Call):
            call = {"name": step.name, "args": step.args, "id": uuid4().hex}
            return AIMessage(PREAMBLE, tool_calls=[call])
        ending = {"finish_reason": "length"} if isinstance(step, Cut) else {}
        return AIMessage(step, response_metadata=ending)

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        return ChatResult(generations=[ChatGeneration(message=self._reply(messages))])

    def _stream(self, messages, stop=None, run_manager=None, **kwargs):
        reply = self._reply(messages)
        calls = [
            {"name": call["name"], "args": json.dumps(call["args"]), "id": call["id"], "index": 0}
            for call in reply.tool_calls
        ]
        yield ChatGenerationChunk(message=AIMessageChunk(reply.content[:3]))
        rest = AIMessageChunk(
            reply.content[3:], tool_call_chunks=calls, response_metadata=reply.response_metadata
        )
        yield ChatGenerationChunk(message=rest)


def llama_index_model(script, style="function"):
    def respond(messages, **kwargs):
        step = script.play([(message.role.value, message.content or "") for message in messages])
        ending = {"stop_reason": "max_tokens"} if isinstance(step, Cut) else {}
        return ChatMessage(role="assistant", blocks=_blocks(step, style), additional_kwargs=ending)

    return MockFunctionCallingLLM(response_generator=respond, is_chat_model=True)


def _blocks(step, style):
    match step, style:
        case Call(name, args), "function":
            call = ToolCallBlock(tool_name=name, tool_kwargs=args, tool_call_id=uuid4().hex)
            return [TextBlock(text=PREAMBLE), call]
        case Call(name, args), "react":
            step = f"Thought: {PREAMBLE}\nAction: {name}\nAction Input: {json.dumps(args)}"
        case Call(name, args), "code":
            step = f"{PREAMBLE}\n<execute>{name}(**{args})</execute>"
        case _, "react":
            step = f"Thought: I can answer now.\nAnswer: {step}"
    return [TextBlock(text=step)]


def turns(user, **filters):
    return [(record.role, record.content) for record in user.records(kinds=["turn"], **filters)]

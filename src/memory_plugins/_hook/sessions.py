"""An assistant's events, translated onto `Conversation`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from uuid import uuid4

from memory_plugins import Conversation, MemoryStore, UserMemory
from memory_plugins._chat import tools
from memory_plugins._hook import personal
from memory_plugins._hook.assistants import Event
from memory_plugins._recall.lines import CLOSE, OPEN

# Their results repeat memories, which would then outlive being forgotten.
_OUR_TOOLS = tuple(tool.name for tool in tools.offered(edit=True, profile=True))


@dataclass
class _Session:
    """What the assistant's model still has before it, and so is not shown again.

    Attributes:
        project: The tag of the project's folder.
        asked: The conversation that waits for its reply.
        personal: The lines that were shown from outside the project.
    """

    project: str
    messages: list[dict[str, str]] = field(default_factory=list)
    asked: Conversation | None = None
    personal: set[str] = field(default_factory=set)


class Sessions:
    """One user's sessions. The store is opened at the first event, and again if it has failed."""

    def __init__(
        self, open_store: Callable[[], MemoryStore], user_id: str, max_tokens: int
    ) -> None:
        self._open_store, self._user_id, self._max_tokens = open_store, user_id, max_tokens
        self._store: MemoryStore | None = None
        self.open: dict[str, _Session] = {}

    def handle(self, event: Event) -> str:
        """Store what happened, and return the memory to add."""
        if event.kind == "end":
            self.open.pop(event.session_id, None)
            return ""
        session = self.open.get(event.session_id) or _Session(_project(event.folder))
        # A session starts again when it is compacted. Gemini CLI keeps context for only one turn.
        if event.kind == "start" or event.name == "BeforeAgent":
            session = _Session(session.project)
        self.open[event.session_id] = session
        user = self._user()
        chat = user.conversation(
            event.session_id, tags=[session.project], max_tokens=self._max_tokens
        )
        if event.kind == "start":
            personal.warm_up(user)
        elif event.kind == "prompt":
            about_project = _prepare(chat, session, event.text)
            about_user = personal.recall(user, event.text, session.project, session.personal)
            return f"{about_user}\n{about_project}".strip()
        elif event.kind == "reply":
            # An assistant can stop twice after one prompt, and the second is no regeneration.
            asked, session.asked = session.asked, None
            (asked or chat).record(event.text)
            session.messages.append({"role": "assistant", "content": event.text})
        elif not event.tool.endswith(_OUR_TOOLS):
            return chat.record_tool(
                event.tool, event.arguments, event.text, failed=event.failed, id=event.call_id
            ).text
        return ""

    def close(self) -> None:
        if self._store:
            self._store.close()

    def _user(self) -> UserMemory:
        if not self._store or self._store._core.users.closed:
            self._store = self._open_store()
        return self._store.user(self._user_id, timezone=datetime.now().astimezone().tzinfo)


def _prepare(chat: Conversation, session: _Session, prompt: str) -> str:
    # With an id of its own, a prompt that repeats an earlier one replaces nothing.
    message = {"role": "user", "content": prompt, "id": uuid4().hex}
    request = chat.prepare([*session.messages, message])
    session.messages.append(message)
    session.asked = chat
    written: str = request[-1]["content"]
    return written[: written.index(CLOSE) + len(CLOSE)] if written.startswith(OPEN) else ""


def _project(folder: str) -> str:
    """A project is a Git repository, or else the folder. A home folder's repository is not one."""
    start = Path(folder).resolve()
    roots = (f for f in (start, *start.parents) if f != Path.home() and (f / ".git").exists())
    return f"{personal.PROJECT}{next(roots, start)}"

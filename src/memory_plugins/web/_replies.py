"""The replies that are being written. One outlives the request that asked for it.

A caller who lost the connection or reloaded the page joins the reply, and so the model is not
asked twice. All of this runs on the server's event loop.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass

from memory_plugins import Record
from memory_plugins.web import _markdown, _requests, _responses

_DRAFT_SECONDS = 0.05
_REST_PER_RENDER = 10  # A long reply is rendered less often, to take a tenth of the time at most.


@dataclass(frozen=True)
class _Progress:
    """A step in the reply. `added` is what its text grew by, which is nothing while it thinks."""

    added: str


class Reply:
    """All that has happened so far in answer to one message."""

    def __init__(self, message: Record, write: Callable[["Reply"], Awaitable[None]]) -> None:
        self.message = message
        self.stopped = asyncio.Event()
        self.reasoning = self.text = ""
        self._log: list[_responses.Event | _Progress] = [_responses.Stored(record=message)]
        self._grown = asyncio.Event()
        self.task = asyncio.ensure_future(write(self))
        self.task.add_done_callback(lambda _: self._grown.set())

    def tell(self, item: _responses.Event | _Progress) -> None:
        self._log.append(item)
        self._grown.set()
        self._grown = asyncio.Event()

    def advance(self, reasoning: str, text: str) -> None:
        # The text starts again if what came before turns out to have been reasoning.
        added = text.removeprefix(self.text)
        self.reasoning, self.text = reasoning, text
        self.tell(_Progress(added))

    async def follow(self, rendered: bool) -> AsyncIterator[_responses.Event]:
        """Yield every event from the first, and then each as it comes."""
        told = 0
        while told < len(self._log) or not self.task.done():
            if told == len(self._log):
                await self._grown.wait()
                continue
            item, told = self._log[told], told + 1
            if not isinstance(item, _Progress):
                yield item
            elif not rendered:
                if item.added:
                    yield _responses.Text(text=item.added)
            elif told == len(self._log) or not isinstance(self._log[told], _Progress):
                started = time.monotonic()
                draft = await asyncio.to_thread(_draft, self.reasoning, self.text)
                rest = max(_DRAFT_SECONDS, _REST_PER_RENDER * (time.monotonic() - started))
                yield draft
                await asyncio.wait([self.task], timeout=rest)
        await self.task


def _draft(reasoning: str, text: str) -> _responses.Draft:
    return _responses.Draft(reasoning=reasoning, text=text, rendered=_markdown.render(text))


class Replies:
    """One server's replies. A conversation has one at a time, so that its turns stay in order."""

    def __init__(self) -> None:
        self._writing: dict[tuple[str, str], Reply] = {}
        self._storing: dict[tuple[str, str], asyncio.Future[Record]] = {}

    def is_writing(self, user_id: str, session_id: str) -> bool:
        """Any thread may ask."""
        return (user_id, session_id) in self._storing or (user_id, session_id) in self._writing

    async def to(self, user_id: str, message_id: str) -> Reply | None:
        """Return the reply that is being written to a message."""
        if storing := [task for key, task in self._storing.items() if key[0] == user_id]:
            await asyncio.wait(storing)
        own = (reply for key, reply in self._writing.items() if key[0] == user_id)
        return next((reply for reply in own if reply.message.id == message_id), None)

    async def start(
        self,
        user_id: str,
        message: _requests.NewMessage,
        store: Callable[[], Record],
        write: Callable[[Reply], Awaitable[None]],
    ) -> Reply:
        """Store a message and start its reply, or return the reply that it is already getting."""
        key = user_id, message.session_id
        while busy := self._storing.get(key) or self._writing.get(key):
            if isinstance(busy, Reply) and busy.message.id == message.id:
                await asyncio.to_thread(store)  # It refuses other content under the same id.
                return busy
            await asyncio.wait([busy.task if isinstance(busy, Reply) else busy])
        self._storing[key] = asyncio.ensure_future(asyncio.to_thread(store))
        try:
            reply = self._writing[key] = Reply(await self._storing[key], write)
        finally:
            del self._storing[key]
        reply.task.add_done_callback(lambda _: self._writing.pop(key))
        return reply

"""Reading what was stored unread: by an earlier release, or while the reader had no model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from memory_plugins._memory.core import Core
from memory_plugins._memory.working_set import WorkingSet
from memory_plugins._recall import statements
from memory_plugins._types.entry import Change, Embedded, Entry

AT_ONCE = 256


def unread(memory: WorkingSet) -> list[Entry]:
    """Return the turns and facts that wait for the reader, newest first."""
    index = memory.index
    rows = index["unread"].nonzero()[0]
    return [index.entries[row] for row in rows[np.argsort(-index["at"][rows])].tolist()]


def read(core: Core, user_id: str, entries: Sequence[Entry]) -> None:
    """Read entries with the user unlocked, and store the result where the text is the same."""
    with core.users.using():
        readings = zip(entries, core.embedder.read(entries), strict=True)
        done = [replace(entry, statements=reading.statements) for entry, reading in readings]
        texts = [text for entry in done for text in statements.texts_to_embed(entry)]
        vectors = dict(zip(texts, core.embed_texts(texts), strict=True))

        def store(memory: WorkingSet) -> None:
            put = []
            for entry in done:
                if (stored := memory.entries.get(entry.id)) and stored.content == entry.content:
                    own = [vectors[text] for text in statements.texts_to_embed(entry)]
                    rows = np.vstack([memory.vectors(entry.id), *own])
                    put.append(Embedded(replace(stored, statements=entry.statements), rows))
            memory.change(Change(put))

        core.users.write(user_id, store)

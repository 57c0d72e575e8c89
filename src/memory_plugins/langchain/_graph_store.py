"""A store as LangGraph's `BaseStore`."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, takewhile
from operator import attrgetter
from typing import Any, NamedTuple

from langgraph.store.base import (
    BaseStore,
    GetOp,
    IndexConfig,
    Item,
    ListNamespacesOp,
    MatchCondition,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
    TTLConfig,
)

from memory_plugins._api.adapters import check_store
from memory_plugins._api.store import MemoryStore
from memory_plugins._memory import items
from memory_plugins._memory.item_reads import Reads, View
from memory_plugins._types.entry import Entry, to_datetime
from memory_plugins._types.errors import again_after_a_move
from memory_plugins._types.items import MAX_VALUE_BYTES
from memory_plugins._types.limits import (
    check_json,
)
from memory_plugins._types.owners import LANGGRAPH, hidden_owner
from memory_plugins.langchain._graph_batching import Batcher
from memory_plugins.langchain._graph_checks import (
    USER,
    Namespace,
    check_config,
    check_fields,
    check_op,
    check_pattern,
    check_ttl,
)
from memory_plugins.langchain._graph_values import as_text, conditions_of, indexed


class _Found(NamedTuple):
    owner: str
    entry: Entry
    score: float | None = None


class LangGraphStore(BaseStore):
    """A LangGraph `BaseStore` on a `MemoryStore`, for graphs, LangMem and deepagents.

    Args:
        store: Holds the items. Its embedder, clock and `redact` apply to them. A value keeps its
            secrets, but they are not searched or shown in a prompt.
        user_namespace: Items whose namespace starts like this belong to the user whose id is in
            the place of `"{user_id}"`. They are recalled, exported and forgotten with the rest
            of that user's memory. `"*"` stands for any label. With `None`, no item is a user's.
        index: Its `fields` are the parts of a value that are searched; by default all of it.
        ttl: Its `default_ttl`, in minutes, and `refresh_on_read` are as in LangGraph.
    """

    supports_ttl = True

    def __init__(
        self,
        store: MemoryStore,
        user_namespace: Sequence[str] | None = ("memories", USER),
        *,
        index: IndexConfig | None = None,
        ttl: TTLConfig | None = None,
    ) -> None:
        self._store = check_store(store)
        self._pattern = () if user_namespace is None else check_pattern(user_namespace)
        known = check_config(index, "index", ("fields",), " The store's own embedder is used.")
        self._fields = check_fields(known.get("fields") or ["$"])
        known = check_config(ttl, "ttl", tuple(TTLConfig.__annotations__))
        check_ttl(known.get("default_ttl"))
        self.ttl_config = ttl
        # Reads have their own queue, so that they do not wait for other users' commits.
        self._reads, self._writes = Batcher(self.batch), Batcher(self.batch)

    def __repr__(self) -> str:
        return f"LangGraphStore({self._store!r}, user_namespace={self._pattern or None!r})"

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """Run operations. Reads see the store as it was before the batch's writes.

        Raises:
            InvalidInputError: An operation is malformed or past a limit. Nothing was stored.
        """
        ops = [check_op(op) for op in ops]
        puts = {(op.namespace, op.key): self._put(op) for op in ops if isinstance(op, PutOp)}
        results = self._read_all(ops)
        if puts:
            items.write(self._store._core, list(puts.values()))
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        """Run `batch` off the event loop, together with any other calls that are waiting."""
        ops = list(ops)
        writes = any(isinstance(op, PutOp) for op in ops)
        return await (self._writes if writes else self._reads).run(ops)

    def _place(self, namespace: Namespace) -> tuple[str, items.Path]:
        """Return whose a namespace is. The others are split by their first label, as users are."""
        if self._pattern and _starts_like(namespace, self._pattern):
            at = self._pattern.index(USER)
            return namespace[at], (*namespace[:at], None, *namespace[at + 1 :])
        return hidden_owner(LANGGRAPH, namespace[0]), namespace

    def _owners(self, prefix: Namespace) -> list[str]:
        """Return those who may have items under a prefix. Listing everyone is the last resort."""
        core, pattern = self._store._core, self._pattern
        if pattern and _starts_like(prefix, pattern):
            return [self._place(prefix)[0]]
        roots = prefix[:1] or core.hidden_names(LANGGRAPH)
        owners = [hidden_owner(LANGGRAPH, root) for root in roots]
        if pattern and _starts_like(prefix, pattern[: len(prefix)]):
            at = pattern.index(USER)
            owners += prefix[at : at + 1] or core.user_ids()
        return owners

    def _namespaces(self, owner: str, view: View) -> Iterator[tuple[items.Path, Namespace]]:
        """Items that were put under another `user_namespace` are left out, as `get` misses them."""
        for path in view.paths:
            namespace = tuple(owner if label is None else label for label in path)
            if self._place(namespace) == (owner, path):
                yield path, namespace

    def _put(self, op: PutOp) -> items.Put:
        owner, path = self._place(op.namespace)
        if op.value is None:
            return items.Put(owner, path, op.key)
        advice, hooks = "Split it over several keys.", self._store._core.hooks
        value = hooks.rewritten_json(
            check_json(op.value, "A value", MAX_VALUE_BYTES, advice, as_text)
        )
        fields = self._fields if op.index is None else check_fields(op.index or [])
        text, bounds = indexed(hooks.json_without_secrets(value), fields) if fields else ("", [])
        return items.Put(owner, path, op.key, value, text, bounds, check_ttl(op.ttl))

    @again_after_a_move
    def _read_all(self, ops: Sequence[Op]) -> list[Result]:
        queries = [op.query for op in ops if isinstance(op, SearchOp) and op.query and op.limit]
        with self._store._core.users.using():
            reads = Reads(self._store._core, queries)
            results = [self._read(op, reads) for op in ops]
        reads.refresh_lifetimes()
        return results

    def _read(self, op: Op, reads: Reads) -> Result:
        if isinstance(op, GetOp):
            owner, path = self._place(op.namespace)
            if entry := reads.get(owner, path, op.key):
                if op.refresh_ttl:
                    reads.note_use(owner, entry)
                return Item(**_item_fields(owner, entry))
        elif isinstance(op, SearchOp):
            found = self._search(op, reads)
            for owner, entry, _ in found if op.refresh_ttl else ():
                reads.note_use(owner, entry)
            return [SearchItem(**_item_fields(f.owner, f.entry), score=f.score) for f in found]
        elif isinstance(op, ListNamespacesOp):
            return self._list_namespaces(op, reads)
        return None

    def _search(self, op: SearchOp, reads: Reads) -> list[_Found]:
        """Return the best matches first, and then the items that have no score, oldest first."""
        prefix, end = op.namespace_prefix, op.offset + op.limit
        conditions = conditions_of(op.filter or {})
        query = reads.vectors.get(op.query or "")
        scored: list[_Found] = []
        places: list[tuple[str, View, items.Path]] = []
        for owner in self._owners(prefix):
            with reads.view(owner, "search") as view:
                namespaces = self._namespaces(owner, view)
                paths = [path for path, name in namespaces if name[: len(prefix)] == prefix]
                if query is not None:
                    nearest = view.nearest(paths, conditions, query, end)
                    scored += [_Found(owner, entry, score) for entry, score in nearest]
            places += [(owner, view, path) for path in paths]
        scored.sort(key=attrgetter("score"), reverse=True)
        places.sort(key=lambda place: place[1].first_used(place[2]))
        unscored = (
            _Found(owner, entry)
            for owner, view, path in places
            for entry in view.entries(path, conditions)
            if query is None or not entry.recallable
        )
        return list(islice(chain(scored, unscored), op.offset, end))

    def _list_namespaces(self, op: ListNamespacesOp, reads: Reads) -> list[Namespace]:
        conditions = op.match_conditions or ()
        prefix = next((c.path for c in conditions if c.match_type == "prefix"), ())
        found = set()
        for owner in self._owners(tuple(takewhile(lambda label: label != "*", prefix))):
            with reads.view(owner, "list_namespaces") as view:
                for path, namespace in self._namespaces(owner, view):
                    if all(_meets(namespace, c) for c in conditions) and any(view.entries(path)):
                        found.add(namespace[: op.max_depth])
        return sorted(found)[op.offset : op.offset + op.limit]


def _starts_like(namespace: Namespace, pattern: Namespace) -> bool:
    return len(namespace) >= len(pattern) and all(
        wanted in (label, "*", USER) for label, wanted in zip(namespace, pattern, strict=False)
    )


def _meets(namespace: Namespace, condition: MatchCondition) -> bool:
    step = 1 if condition.match_type == "prefix" else -1
    pairs = zip(namespace[::step], condition.path[::step], strict=False)
    return len(namespace) >= len(condition.path) and all(w in (label, "*") for label, w in pairs)


def _item_fields(owner: str, entry: Entry) -> dict[str, Any]:
    item = items.item_of(entry)
    return {
        "namespace": tuple(owner if label is None else label for label in item["namespace"]),
        "key": item["key"],
        "value": json.loads(json.dumps(item["value"])),  # The caller may change it.
        "created_at": to_datetime(item["created_at"]),
        "updated_at": to_datetime(max(entry.at, entry.edited_at or entry.at)),
    }

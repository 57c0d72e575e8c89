"""A store as LangGraph's `BaseStore`."""

import asyncio
import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, islice
from numbers import Integral, Real
from typing import Any, NamedTuple

from langgraph.store.base import (
    BaseStore,
    GetOp,
    IndexConfig,
    InvalidNamespaceError,
    Item,
    ListNamespacesOp,
    MatchCondition,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
    TTLConfig,
    validate_op_namespace,
)

from memory_plugins._api.adapters import check_store
from memory_plugins._api.store import MemoryStore
from memory_plugins._memory import items
from memory_plugins._text.encoded import without_files
from memory_plugins._types.entry import Entry, to_datetime
from memory_plugins._types.errors import InvalidInputError, again_after_a_move
from memory_plugins._types.items import MAX_VALUE_BYTES
from memory_plugins._types.limits import (
    MAX_QUERY_CHARS,
    check_choice,
    check_json,
    check_list,
    check_text,
    quoted,
)
from memory_plugins._types.owners import LANGGRAPH, hidden_owner
from memory_plugins.langchain._graph_values import conditions_of, text_of

Namespace = tuple[str, ...]

_USER = "{user_id}"
_MAX_KEY_CHARS = 4096  # deepagents' keys are file paths.
_MAX_LABELS = 64
_MINUTE = 60_000_000
_ENDLESS = 2**40


class _NamespaceError(InvalidNamespaceError, InvalidInputError):
    """Both LangGraph's callers and ours can catch it."""


class _Found(NamedTuple):
    owner: str
    entry: Entry
    score: float | None = None


class _Place(NamedTuple):
    """A namespace that holds items."""

    owner: str
    namespace: Namespace
    entries: Callable[..., Iterator[Entry]]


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
        user_namespace: Sequence[str] | None = ("memories", _USER),
        *,
        index: IndexConfig | None = None,
        ttl: TTLConfig | None = None,
    ) -> None:
        self._store = check_store(store)
        self._pattern = () if user_namespace is None else _check_pattern(user_namespace)
        known = _check_config(index, "index", ("fields",), " The store's own embedder is used.")
        self._fields = _check_fields(known.get("fields") or ["$"])
        known = _check_config(ttl, "ttl", tuple(TTLConfig.__annotations__))
        _check_ttl(known.get("default_ttl"))
        self.ttl_config = ttl

    def __repr__(self) -> str:
        return f"LangGraphStore({self._store!r}, user_namespace={self._pattern or None!r})"

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """Run operations. Reads see the store as it was before the batch's writes.

        Raises:
            InvalidInputError: An operation is malformed or past a limit. Nothing was stored.
        """
        ops = [_checked(op) for op in ops]
        puts = {(op.namespace, op.key): self._put(op) for op in ops if isinstance(op, PutOp)}
        read: list[_Found] = []
        results = [self._read(op, read) for op in ops]
        by_owner: dict[str, list[Entry]] = {}
        for owner, entry, _ in read:
            by_owner.setdefault(owner, []).append(entry)
        for owner, entries in by_owner.items():
            items.refresh(self._store._core, owner, entries)
        if puts:
            items.write(self._store._core, list(puts.values()))
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        """Run `batch` off the event loop."""
        return await asyncio.to_thread(self.batch, list(ops))

    def _place(self, namespace: Namespace) -> tuple[str, items.Path]:
        """Return whose a namespace is. The others are split by their first label, as users are."""
        if self._pattern and _starts_like(namespace, self._pattern):
            at = self._pattern.index(_USER)
            return namespace[at], (*namespace[:at], None, *namespace[at + 1 :])
        return hidden_owner(LANGGRAPH, namespace[0]), namespace

    def _owners(self, prefix: Namespace, *, wildcards: bool = False) -> list[str]:
        """Return those who may have items under a prefix. Listing everyone is the last resort."""
        core, pattern = self._store._core, self._pattern
        if wildcards and "*" in prefix:
            prefix = prefix[: prefix.index("*")]
        if pattern and _starts_like(prefix, pattern):
            return [self._place(prefix)[0]]
        roots = prefix[:1] or core.hidden_names(LANGGRAPH)
        owners = [hidden_owner(LANGGRAPH, root) for root in roots]
        if pattern and _starts_like(prefix, pattern[: len(prefix)]):
            at = pattern.index(_USER)
            owners += prefix[at : at + 1] or core.user_ids()
        return owners

    def _namespaces(self, owner: str, view: items.View) -> Iterator[tuple[items.Path, Namespace]]:
        """Items that were put under another `user_namespace` are left out, as `get` misses them."""
        for path in view.paths:
            namespace = tuple(owner if label is None else label for label in path)
            if self._place(namespace) == (owner, path):
                yield path, namespace

    def _put(self, op: PutOp) -> items.Put:
        owner, path = self._place(op.namespace)
        if op.value is None:
            return items.Put(owner, path, op.key)
        if op.namespace[0] == "langgraph":
            raise _NamespaceError('A namespace cannot start with "langgraph", which is reserved.')
        value = check_json(op.value, "A value", MAX_VALUE_BYTES, "Split it over several keys.")
        hooks = self._store._core.hooks
        value = hooks.rewritten_json(value)
        fields = self._fields if op.index is None else _check_fields(op.index or [])
        text = without_files(text_of(hooks.json_without_secrets(value), fields)) if fields else ""
        return items.Put(owner, path, op.key, value, text, _check_ttl(op.ttl))

    def _read(self, op: Op, refreshed: list[_Found]) -> Result:
        if isinstance(op, GetOp):
            owner, path = self._place(op.namespace)
            if entry := items.get(self._store._core, owner, path, op.key):
                refreshed += [_Found(owner, entry)] if op.refresh_ttl else []
                return Item(**_item_fields(owner, entry))
        elif isinstance(op, SearchOp):
            found = self._search(op)
            refreshed += found if op.refresh_ttl else []
            return [SearchItem(**_item_fields(f.owner, f.entry), score=f.score) for f in found]
        elif isinstance(op, ListNamespacesOp):
            return self._list_namespaces(op)
        return None

    @again_after_a_move
    def _search(self, op: SearchOp) -> list[_Found]:
        core, prefix, end = self._store._core, op.namespace_prefix, op.offset + op.limit
        conditions = conditions_of(op.filter or {})
        ranked: list[tuple[str, items.Ranked]] = []
        places: list[_Place] = []
        with core.users.using():
            query = items.query(core, op.query) if op.query and op.limit else None
            for owner in self._owners(prefix):
                with items.view(core, owner, "search") as view:
                    under = {
                        path: namespace
                        for path, namespace in self._namespaces(owner, view)
                        if namespace[: len(prefix)] == prefix
                    }
                    if query:
                        best = view.ranked(list(under), conditions, query, end)
                        ranked += [(owner, each) for each in best]
                places += [_Place(owner, under[p], partial(view.entries, p)) for p in under]
        ranked.sort(key=lambda pair: (pair[1].shortlisted, pair[1].score), reverse=True)
        scored = (_Found(owner, each.entry, each.score) for owner, each in ranked)
        unscored = (
            _Found(place.owner, entry)
            for place in _oldest_first(places)
            for entry in place.entries(conditions)
            if not (query and entry.recallable)
        )
        return list(islice(chain(scored, unscored), op.offset, end))

    def _list_namespaces(self, op: ListNamespacesOp) -> list[Namespace]:
        conditions = op.match_conditions or ()
        prefix = next((c.path for c in conditions if c.match_type == "prefix"), ())
        found = set()
        for owner in self._owners(prefix, wildcards=True):
            with items.view(self._store._core, owner, "list_namespaces") as view:
                for path, namespace in self._namespaces(owner, view):
                    if all(_meets(namespace, c) for c in conditions) and any(view.entries(path)):
                        found.add(namespace[: op.max_depth])
        return sorted(found)[op.offset : op.offset + op.limit]


def _oldest_first(places: Sequence[_Place]) -> list[_Place]:
    def first_used(place: _Place) -> int:
        return next((items.item_of(entry)["order"][0] for entry in place.entries()), 0)

    return sorted(places, key=first_used)


def _starts_like(namespace: Namespace, pattern: Namespace) -> bool:
    return len(namespace) >= len(pattern) and all(
        wanted in (label, "*", _USER) for label, wanted in zip(namespace, pattern, strict=False)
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


def _checked(op: object) -> Op:
    """`batch` can be called directly, without the checks that `put` and the others make."""
    if isinstance(op, GetOp | PutOp):
        if not (namespace := _check_namespace(op.namespace)):
            raise _NamespaceError("A namespace cannot be empty.")
        if not isinstance(op.key, str) or op.key.strip() or len(op.key) > _MAX_KEY_CHARS:
            check_text(op.key, "A key", _MAX_KEY_CHARS)
        return op._replace(namespace=namespace)
    if not isinstance(op, SearchOp | ListNamespacesOp):
        raise InvalidInputError(f"{type(op).__name__} is not one of LangGraph's store operations.")
    limit, offset = _check_size(op.limit, "limit"), _check_size(op.offset, "offset")
    if isinstance(op, ListNamespacesOp):
        conditions = tuple(
            MatchCondition(
                check_choice(kind, "match type", ("prefix", "suffix")), _check_namespace(path)
            )
            for kind, path in op.match_conditions or ()
        )
        depth = None if op.max_depth is None else _check_size(op.max_depth, "max_depth")
        return ListNamespacesOp(conditions, depth, limit, offset)
    if not isinstance(op.filter, Mapping | None):
        raise InvalidInputError(f"filter must be a mapping, not {type(op.filter).__name__}.")
    is_blank = op.query is None or (isinstance(op.query, str) and not op.query.strip())
    query = None if is_blank else check_text(op.query, "query", MAX_QUERY_CHARS)
    prefix = _check_namespace(op.namespace_prefix)
    return SearchOp(prefix, op.filter, limit, offset, query, op.refresh_ttl)


def _check_namespace(given: object) -> Namespace:
    try:
        labels = check_list(given, "labels of a namespace", _MAX_LABELS)
        validate_op_namespace(SearchOp(labels))
        # A label may become a user's id, so it is held to the same rules.
        return tuple(check_text(label, "A namespace's label") for label in labels)
    except ValueError as error:
        raise _NamespaceError(str(error)) from None


def _check_pattern(given: object) -> Namespace:
    pattern = _check_namespace(given)
    if [label for label in pattern if "{" in label] != [_USER]:
        raise InvalidInputError(
            'user_namespace must hold "{user_id}" once, and no other placeholder, as in '
            f'("memories", "{{user_id}}"). It was {pattern!r}.'
        )
    return pattern


def _check_config(
    given: object, what: str, keys: Sequence[str], why: str = ""
) -> Mapping[str, Any]:
    if given is not None and not (isinstance(given, Mapping) and given.keys() <= set(keys)):
        raise InvalidInputError(f"{what} must be a mapping with only: {', '.join(keys)}.{why}")
    return given or {}


def _check_fields(given: object) -> list[str]:
    return [check_text(field, "A field") for field in check_list(given, "fields to index", 1000)]


def _check_size(given: object, what: str) -> int:
    if not isinstance(given, Integral) or int(given) < 0:
        raise InvalidInputError(f"{what} must be a whole number of 0 or more, not {quoted(given)}.")
    return min(int(given), _ENDLESS)


def _check_ttl(minutes: object) -> int | None:
    if minutes is None:
        return None
    if isinstance(minutes, bool) or not isinstance(minutes, Real) or not float(minutes) > 0:
        raise InvalidInputError(
            f"A ttl must be a number of minutes above 0, not {quoted(minutes)}."
        )
    return math.ceil(min(float(minutes), 2**32) * _MINUTE)

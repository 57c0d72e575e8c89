"""Real Chroma behind the quotas that Chroma Cloud documents."""

from contextlib import contextmanager
from uuid import uuid4

import chromadb
from chromadb.errors import QuotaError

MAX_RECORDS = 300
MAX_COLLECTIONS = 100


@contextmanager
def client_with_quotas():
    """Yield a client on an empty database. A breach fails the test even if it was swallowed."""
    with chromadb.EphemeralClient() as owner:
        database = uuid4().hex
        owner._admin_client.create_database(database)
        with chromadb.EphemeralClient(database=database) as inner:
            client = QuotaClient(inner)
            yield client
    assert client.breaches == []


class QuotaClient:
    def __init__(self, inner):
        self._inner = inner
        self.breaches = []

    def __getattr__(self, name):
        return getattr(self._inner, name)

    def list_collections(self, limit=None, offset=None):
        return self._inner.list_collections(min(limit or MAX_COLLECTIONS, MAX_COLLECTIONS), offset)

    def get_collection(self, *args, **kwargs):
        return QuotaCollection(self._inner.get_collection(*args, **kwargs), self.breaches)

    def get_or_create_collection(self, *args, **kwargs):
        return QuotaCollection(self._inner.get_or_create_collection(*args, **kwargs), self.breaches)


class QuotaCollection:
    def __init__(self, inner, breaches):
        self._inner = inner
        self._breaches = breaches

    def __getattr__(self, name):
        if name not in ("add", "upsert", "update", "delete", "get", "query"):
            return getattr(self._inner, name)

        def checked(**request):
            self._check_request(request)
            result = getattr(self._inner, name)(**request)
            if name == "get":
                self._at_most(len(result["ids"]), MAX_RECORDS, "records in a result")
                for metadata in result["metadatas"] or ():
                    self._at_most(len(metadata), 32, "stored keys")
            return result

        return checked

    def _check_request(self, request):
        ids = request.get("ids") or ()
        count = max(len(ids), request.get("limit", 0), request.get("n_results", 0))
        self._at_most(count, MAX_RECORDS, "records in a request")
        self._at_most(_predicates(request.get("where") or {}), 8, "predicates")
        for id in ids:
            self._at_most(_size(id), 128, "bytes in an id")
        for document in request.get("documents") or ():
            self._at_most(_size(document), 16_384, "bytes in a document")
        for metadata in request.get("metadatas") or ():
            self._at_most(len(metadata), 32, "keys")
            for key, value in metadata.items():
                self._at_most(_size(key), 36, "bytes in a key")
                self._at_most(_size(value), 4096, "bytes in a value")

    def _at_most(self, amount, quota, what):
        if amount > quota:
            self._breaches.append(f"{amount} {what}; the quota is {quota}")
            raise QuotaError(self._breaches[-1])


def _size(value):
    return len(str(value).encode())


def _predicates(where):
    clauses = where.get("$and") or where.get("$or")
    return sum(map(_predicates, clauses)) if clauses else len(where)

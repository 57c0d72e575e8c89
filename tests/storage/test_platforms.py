"""Chroma Cloud and Windows, through stand-ins that do what their documentation says."""

import json

import chromadb
import httpx
import pytest

from memory_plugins import StorageError
from tests.support.cloud import MAX_COLLECTIONS, client_with_quotas


def test_a_backup_has_the_agents_past_the_first_page_of_collections(open_store, tmp_path):
    with client_with_quotas() as client:
        names = ("first", "last")
        open_store(client, agent_id="first").user("jane").remember("Known to first")
        for n in range(MAX_COLLECTIONS):
            client.create_collection(f"another-application-{n}")
        store = open_store(client, agent_id="last")
        store.user("jane").remember("Known to last")
        assert not any("last" in each.name for each in client.list_collections())
        store.backup(tmp_path / "copy")
    for name in names:
        [fact] = open_store(tmp_path / "copy", agent_id=name).user("jane").records()
        assert fact.content == f"Known to {name}"


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [
        (403, {"error": "AuthError", "message": "Permission denied."}, "Check the API key"),
        (401, {"error": "AuthorizationError", "message": "Unauthorized"}, "Check the API key"),
        (401, "A proxy's page", "Check the API key"),
        (400, {"error": "QuotaError", "message": "Too many records"}, "past a quota"),
        (422, {"error": "ChromaError", "message": "Quota exceeded: 'Records'"}, "past a quota"),
    ],
)
def test_a_refusal_names_its_cause_and_not_the_disk(server, open_store, status, body, cause):
    with chromadb.HttpClient(server.url) as client, pytest.MonkeyPatch.context() as patch:
        jane = open_store(client, agent_id="refused").user("jane")
        refusal = httpx.MockTransport(lambda _: httpx.Response(status, text=json.dumps(body)))
        patch.setattr(httpx.Client, "_transport_for_url", lambda *_: refusal)
        with pytest.raises(StorageError, match=cause) as raised:
            jane.remember("Keeps bees")
    assert "disk" not in str(raised.value)


LOCKS_AS_ON_WINDOWS = """
import filelock
release = filelock.FileLock._release
def release_and_delete(lock):
    release(lock)
    if not lock.preserve_lock_file:
        os.unlink(lock.lock_file)
filelock.FileLock._release = release_and_delete
"""


def test_a_store_outlives_the_holder_where_locks_delete_their_files(other_process, open_store):
    other_process(f"exec({LOCKS_AS_ON_WINDOWS!r})")
    other_process("holder = open_store()")
    jane = open_store().user("jane")
    other_process("holder.close()")
    open_store(agent_id="other")
    assert jane.remember("Keeps bees") in jane.records()

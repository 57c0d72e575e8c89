import pytest

from tests.support.openai_server import OpenAIServer


@pytest.fixture
def server():
    with OpenAIServer() as server:
        yield server


@pytest.fixture
def learn(open_store):
    """Learn from one message with this LLM, and return the facts and the store's status."""

    def learn(llm, message="I keep bees."):
        store = open_store(llm=llm)
        store.user("jane").add_turn("user", message)
        status = store.flush()
        return [fact.content for fact in store.user("jane").records(kinds=["fact"])], status

    return learn

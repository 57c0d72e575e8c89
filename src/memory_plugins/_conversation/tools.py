"""The two tools that an agent gets. Neither has an argument that names a user."""

from pydantic import BaseModel, Field

from memory_plugins._conversation.access import Access

SEARCH = (
    "Search your long-term memory of earlier conversations with this user. "
    "Use it when they refer to something that is not in this conversation."
)
SAVE = (
    "Save a lasting fact about this user, such as a preference or a decision, "
    "for later conversations. Save only what the user said."
)


class SearchMemory(BaseModel):
    query: str = Field(description="What to look for, as a question or a few words.")


class SaveMemory(BaseModel):
    fact: str = Field(description="One sentence that makes sense on its own.")


def search(conversation: Access, query: str) -> str:
    return conversation.context(query) or "Nothing was found in memory."


def save(conversation: Access, fact: str) -> str:
    user, options, fact = conversation.user, conversation.options, fact.strip()
    if not fact:
        return "Nothing was saved: the fact is empty."
    with conversation.guarded():
        # Models readily save again what they have just been shown.
        known = user.records(kinds=["fact"], tags=options.tags)
        if all(record.content.casefold() != fact.casefold() for record in known):
            user.remember(fact, tags=options.tags, session_id=options.session_id)
        return "Saved."
    return "Nothing was saved: memory is not available now."

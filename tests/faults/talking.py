"""Short ways to hold a chat, and to see what it left."""


def history(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(texts)]


def chat(user, session_id, *texts):
    """Hold a conversation in which the user and the assistant take turns."""
    conversation = user.conversation(session_id)
    for n in range(1, len(texts), 2):
        conversation.prepare(history(*texts[:n]))
        conversation.record(texts[n])


def contents(user, *kinds):
    return [record.content for record in user.records(kinds=kinds or None)]

"""The names that frameworks and products give to each side of a conversation."""

ASSISTANT = frozenset(
    {"assistant", "ai", "gpt", "chatgpt", "bing", "bard", "bot", "chatbot", "model"}
)
SYSTEM = frozenset({"system", "developer"})
MACHINES = SYSTEM | {"tool", "function"}

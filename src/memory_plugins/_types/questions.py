"""What a message can ask of memory."""

from typing import Literal

Asks = Literal[
    "personal",  # What the user said before could change the answer.
    "pleasantry",  # It only greets, thanks or says goodbye.
    "me",  # It asks about the writer.
    "assistant",  # It asks what the assistant said.
    "many",  # It counts, lists or orders, so it needs every match.
    "when",
    "number",
    "name",
    "past",  # A fact that has ended may answer it.
    "recent",
    "open",  # It asks what was said, and names no topic.
    "followup",  # It cannot be understood without the message before it.
]

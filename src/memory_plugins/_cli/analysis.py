"""The command that tells an operator how conversations went."""

import sys
from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Option

from memory_plugins._cli import output
from memory_plugins._cli.options import BaseUrl, Json, Model, StoreAndEmbedder, chat_model
from memory_plugins._types.errors import LLMError, NotFoundError

if TYPE_CHECKING:
    from memory_plugins import MemoryStore


def analyze(
    user: Annotated[str | None, Option(metavar="ID", help="Only this user.")] = None,
    session: Annotated[
        str | None, Option(metavar="ID", help="Only this session, even if it was done before.")
    ] = None,
    stored: Annotated[bool, Option("--stored", help="Only list earlier results.")] = False,
    min_frustration: Annotated[
        int | None, Option(metavar="N", min=1, max=5, help="List only those this frustrated.")
    ] = None,
    model: Model = None,
    base_url: BaseUrl = None,
    *,
    store: StoreAndEmbedder,
    json: Json = False,
) -> None:
    """Have an LLM rate new and changed sessions' topic, frustration and errors, and list them."""
    if session is not None and user is None:
        raise BadParameter("--session needs --user.")
    llm = None if stored else chat_model(model, base_url)
    if not (llm or stored):
        raise BadParameter("name an LLM with --model or --base-url, or pass --stored.")
    with store.open(embeds=not stored, llm=llm) as memory:
        failed = False
        if user is not None and session is not None and llm:
            memory.user(user).analyze(session)
        elif llm:
            failed = _analyze_new(memory, user)
        found = memory.analyses(user_id=user, min_frustration=min_frustration)
    found = [analysis for analysis in found if session in (None, analysis.chat_id)]
    if json:
        output.print_json([analysis.model_dump(exclude={"embedding"}) for analysis in found])
    else:
        rows = (
            [
                analysis.metadata["user_id"],
                analysis.chat_id,
                analysis.user_frustration or "",
                analysis.topic or "",
                "\nError: ".join([analysis.summary, *(analysis.assistant_errors or ())]),
            ]
            for analysis in found
        )
        output.table(("User", "Session", "Frustration", "Topic", "Summary"), rows, "No analyses.")
    sys.exit(int(failed))


def _analyze_new(memory: "MemoryStore", user_id: str | None) -> bool:
    """Return whether any failed. A bad reply stops one session, and an outage stops them all."""
    from memory_plugins._models.chat import LLMUnavailableError

    failed = False
    for owner in memory.users() if user_id is None else [user_id]:
        user = memory.user(owner)
        done = {a.chat_id for a in memory.analyses(user_id=owner) if not user._has_outgrown(a)}
        for session in dict.fromkeys(turn.session_id for turn in user.records(kinds=["turn"])):
            try:
                if session and session not in done:
                    with output.waiting(f"Analysing session {session!r} of {owner!r}"):
                        user.analyze(session)
            except LLMUnavailableError:
                raise
            except (LLMError, NotFoundError) as error:
                output.warn(f"Session {session!r} of {owner!r}: {error}", label="Error")
                failed = True
    return failed

"""A first look: a legal consultation is stored, summarised, and recalled months later."""

from collections.abc import Iterable
from datetime import UTC, datetime
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

import memory_plugins as mp
from memory_plugins._cli import output
from memory_plugins._cli.options import BaseUrl, Model, chat_model

if TYPE_CHECKING:
    from memory_plugins import Record

_CONSULTATION = (  # The client and the attorney take turns.
    "Thanks for seeing me. I'm still a bit shaken.",
    "Of course. Take your time, and tell me what happened.",
    "Halden Freight fired me on March 4, after six years, with no notice.",
    "I'm sorry to hear that. Did they give a reason?",
    "They only said that it wasn't working out, and walked me to the door.",
    "Had anything changed at work in the weeks before that?",
    "On February 10 I reported forged brake inspections to my manager, Paul Reyes.",
    "That could matter a great deal. Did you put it in writing?",
    "Yes, I still have the email, and his reply.",
    "Good, keep those somewhere safe. Did you sign anything on the day?",
    "No. They offered $8,000 if I sign a release by March 25.",
    "All right. And how were your reviews before all this?",
    "They were fine, nobody ever complained.",
    "This looks like wrongful termination, in retaliation for the safety report.",
    "That's a relief to hear. So what do I do now?",
    "Do not sign the release. We will file a retaliation complaint by April 3.",
    "Okay. Is there anything that you need from me?",
    "Just bring whatever paperwork you have next time.",
    "I will. Thank you so much.",
    "You're welcome. Get home safely.",
)
_CASE = ["case-247"]
_QUESTION = "When was she fired, and why?"
_IN_PASSING = (
    "Any ideas for a quick lunch? Can't do peanuts btw, they put me in hospital once.",
    "Oye, a partir de ahora háblame siempre de tú y sin tanta jerga legal.",
)
_LATER = "What could I take to the office picnic?"
_WIDTH = 100


def demo(model: Model = None, base_url: BaseUrl = None) -> None:
    """Watch a consultation become long-term memory. Needs no key, and keeps nothing."""
    from memory_plugins.testing import FakeClock

    llm = chat_model(model, base_url)
    clock = FakeClock(datetime(2026, 3, 9, 10, tzinfo=UTC))
    with TemporaryDirectory() as folder:
        with mp.MemoryStore(folder, llm=llm, clock=clock, background=False) as store:
            jane = store.user("jane")
            _step(1, "Jane sees her attorney. Each turn is stored as it is said.")
            _code(f'jane.add_turn(role, text, session_id="intake", tags=["{_CASE[0]}"])')
            turns = []
            for place, said in enumerate(_CONSULTATION):
                role = "attorney" if place % 2 else "client"
                turns.append(jane.add_turn(role, said, session_id="intake", tags=_CASE))
                clock.advance(minutes=1)
            _records((turn, turn.importance) for turn in turns[:3])
            _print(Text(f"and {len(turns) - 3} more turns", "dim"))

            every = store.policy.summarize_every
            _step(2, f"A summary is written every {every} turns, and when the session ends.")
            _code('jane.end_session("intake")')
            with output.waiting("Learning"):
                jane.end_session("intake")
                failed = store.flush().failed
            output.fail_on(failed)
            _records((kept, kept.importance) for kept in jane.records(kinds=["summary", "fact"]))

        clock.advance(days=120)
        with mp.MemoryStore(folder, clock=clock, background=False) as store:
            jane = store.user("jane")
            _step(3, "Four months later the store is reopened. Turns have faded, yet are found.")
            _code(f'jane.recall("{_QUESTION}", top_k=3)')
            _records((hit.record, hit.importance) for hit in jane.recall(_QUESTION, top_k=3))

            _step(4, "Ask for only what is important, and the small talk drops out.")
            _code(f'jane.recall("{_QUESTION}", top_k=3, min_importance=0.8)')
            hits = jane.recall(_QUESTION, top_k=3, min_importance=0.8)
            _records((hit.record, hit.importance) for hit in hits)

            _step(5, "What Jane says in passing, in any language, shapes a prompt weeks later.")
            for said in _IN_PASSING:
                _code(f'jane.add_turn("user", "{said}")')
                jane.add_turn("user", said)
                clock.advance(days=10)
            _code(f'print(jane.context("{_LATER}", kinds=["turn"], top_k=1))')
            _print(output.text(jane.context(_LATER, kinds=["turn"], top_k=1).text, "green"))
    if llm is None:
        output.say("\nThat took no LLM. For written summaries and facts, add --model.", "dim")


def _step(number: int, title: str) -> None:
    output.console().print(Text.assemble("\n", (f"{number}. ", "bold cyan"), (title, "bold")))


def _code(line: str) -> None:
    _print(Text(f">>> {line}", "cyan"))


def _records(rated: Iterable[tuple["Record", float]]) -> None:
    table = Table.grid(Column(), Column(min_width=8), Column(overflow="fold"), padding=(0, 2))
    for record, importance in rated:
        style = "dim" if record.kind == "turn" else "green"
        cells = (
            (f"[{importance:.2f}]", style),
            (record.role or record.kind, style),
            (record.content, ""),
        )
        table.add_row(*(output.text(*cell) for cell in cells))
    _print(table)


def _print(content: Text | Table) -> None:
    console = output.console()
    console.print(Padding.indent(content, 3), width=min(console.width, _WIDTH))

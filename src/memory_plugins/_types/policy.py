"""An agent's policy, and the decay that it defines."""

from datetime import timedelta
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, field_validator

from memory_plugins._types.errors import InvalidInputError, checking_input
from memory_plugins._types.limits import MAX_POLICY_BYTES, check_text
from memory_plugins._types.records import MemoryType

HOUR = 3_600_000_000  # in microseconds, the unit of every stored time
MAX_SEGMENT_TURNS = 200

Curve = Literal["flat", "exponential", "power_law", "logarithmic", "linear", "step"]
Fraction = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False)]
Span = Annotated[timedelta, Field(gt=timedelta(0), le=timedelta(days=365_000))]


class _Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    def __init__(self, /, **fields: Any) -> None:
        with checking_input():
            super().__init__(**fields)


class Decay(_Settings):
    """How importance fades. Every curve but `flat` reaches one half at `half_life`."""

    curve: Curve = "exponential"
    half_life: Span = timedelta(days=7)

    def retained(self, hours: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the share of importance that is left after each number of hours."""
        lives = hours / (self.half_life / timedelta(hours=1))
        match self.curve:
            case "flat":
                return np.ones_like(lives)
            case "exponential":
                return np.exp2(-lives)
            case "power_law":
                return 1 / np.sqrt(1 + 3 * lives)
            case "logarithmic":
                return np.asarray(1 / (1 + np.log2(1 + lives)))
            case "linear":
                return np.maximum(1 - lives / 2, 0)
            case "step":
                return np.exp2(-np.floor(lives))


_DEFAULT_DECAY: dict[MemoryType, Decay] = {
    "working": Decay(curve="exponential", half_life=timedelta(hours=4)),
    "episodic": Decay(curve="power_law"),
    "semantic": Decay(curve="flat"),
    "procedural": Decay(curve="flat"),
}


class Policy(_Settings):
    """What an agent learns, and how its memories fade. It is stored with the agent.

    Attributes:
        summarize_every: Turns per summary. `None` turns automatic summaries off.
        idle_after: The quiet after which a session counts as ended.
        summarizer: `"auto"` uses the LLM if the agent has one; `"extractive"` never does.
        user_roles: The roles whose turns yield facts.
        extract_facts: Whether to extract facts. Needs an LLM.
        extract_within: How long what a user states may wait for a fuller batch. With zero, the
            LLM reads each turn as it arrives.
        llm_calls_per_day: The most LLM calls that learning makes for one user in a day (UTC),
            in all processes together. What is over waits for the next day.
        analyze_sessions: Whether to run `analyze` at each session's end. Needs an LLM.
        core_importance: The importance of learned facts about health, safety, diet, identity,
            household and language.
        decay: The curve for each memory type. Types left out keep their default.
        lifetime: How long records of each memory type live. Types left out live for ever.
        retention: Whatever is older is forgotten, pinned or not, with all that was derived from it.
        prune_below: `maintain` deletes summarised turns that have faded below this.
        duplicate_threshold: The cosine above which two records are examined as duplicates.
        reinforce_on_recall: Whether recalled records fade more slowly.
        maintain_every: How often the worker runs `maintain`. `None` leaves that to you.
        redact_secrets: Whether keys, passwords, PINs and card numbers are replaced by a mark
            before a text is stored, embedded or sent to the store's LLM.
        summary_instructions: Your domain's prompt for summaries.
        fact_instructions: Your domain's prompt for facts.
    """

    summarize_every: Annotated[int, Field(ge=1, le=MAX_SEGMENT_TURNS)] | None = 15
    idle_after: Span = timedelta(minutes=30)
    summarizer: Literal["auto", "extractive"] = "auto"
    user_roles: tuple[str, ...] = ("user", "human", "client", "customer")
    extract_facts: bool = True
    extract_within: Annotated[timedelta, Field(ge=timedelta(0), le=timedelta(365))] = timedelta(1)
    llm_calls_per_day: Annotated[int, Field(ge=0)] | None = None
    analyze_sessions: bool = False
    turn_importance: Fraction = 0.3
    fact_importance: Fraction = 0.85
    core_importance: Fraction = 0.95
    summary_importance: Fraction = 0.92
    decay: dict[MemoryType, Decay] = Field(default_factory=_DEFAULT_DECAY.copy)
    lifetime: dict[MemoryType, Span] = Field(default_factory=dict)
    retention: Span | None = None
    prune_below: Fraction | None = None
    duplicate_threshold: Fraction = 0.92
    reinforce_on_recall: bool = False
    maintain_every: Span | None = timedelta(hours=12)
    redact_secrets: bool = True
    summary_instructions: str | None = None
    fact_instructions: str | None = None

    @field_validator("decay")
    @classmethod
    def _fill_decay(cls, given: dict[MemoryType, Decay]) -> dict[MemoryType, Decay]:
        return _DEFAULT_DECAY | given

    @field_validator("user_roles")
    @classmethod
    def _fold_roles(cls, roles: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(role.casefold() for role in roles)


def check_policy(policy: object) -> Policy:
    if not isinstance(policy, Policy):
        raise InvalidInputError(f"policy must be a Policy(...), not {type(policy).__name__}.")
    for name in ("summary_instructions", "fact_instructions"):
        if instructions := getattr(policy, name):
            check_text(instructions, name, MAX_POLICY_BYTES)
    for role in policy.user_roles:
        check_text(role, "A role in user_roles")
    if (size := len(policy.model_dump_json(exclude_unset=True).encode())) > MAX_POLICY_BYTES:
        raise InvalidInputError(
            f"The policy takes {size:,} bytes and the limit is {MAX_POLICY_BYTES:,}. "
            "Shorten its instructions."
        )
    return policy


def merged(stored: Policy, changes: Policy) -> Policy:
    """Return `stored` with only the fields that `changes` sets replaced."""
    fields = stored.model_dump(exclude_unset=True) | changes.model_dump(exclude_unset=True)
    return check_policy(Policy(**fields))


def retained(
    decay: Decay, since: NDArray[np.int64], strength: NDArray[Any], now: int
) -> NDArray[np.float64]:
    """Return the share of importance left. Each reinforcement adds one more half-life's span."""
    hours = np.maximum(now - since, 0) // HOUR
    return decay.retained(np.asarray(hours / (1.0 + strength), dtype=np.float64))

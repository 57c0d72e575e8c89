"""One scale of closeness for every embedder, so that the same thresholds hold for all of them.

Embedders differ widely in how alike they find unrelated texts: from a cosine of 0 to one of 0.8.
Each is measured once, by how close each of these questions comes to the others' remarks by chance.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from memory_plugins._types.entry import Vectors

_SAMPLES = {
    "What instrument do I play?": "I have been practising the bassoon every evening.",
    "Which pets live with us?": "Our two rabbits chewed through a cable again.",
    "Where did I go on holiday?": "We spent a fortnight hiking around Slovenia.",
    "What is wrong with my car?": "The mechanic says that the clutch is worn out.",
    "How do I earn a living?": "I teach chemistry at a secondary school.",
    "Can you suggest something for dinner?": "Spicy noodles are my favourite thing to cook.",
    "Why can I not sleep?": "The neighbours keep me awake until three at night.",
    "How is the garden doing?": "Slugs have eaten all of the lettuce seedlings.",
    "What did the bank decide?": "Our mortgage was approved at four percent.",
    "Which database should the service use?": "All of our tables are in MySQL for now.",
    "What present would suit her?": "My niece turns six on Sunday and adores dinosaurs.",
    "How should I train this week?": "I signed up for a half marathon in autumn.",
    "Is there a film worth seeing?": "Old black-and-white thrillers are the best cinema.",
    "When does the contract end?": "The lease on the office runs out next March.",
    "What did the doctor find?": "The scan showed a torn ligament in my knee.",
    "Which language am I learning?": "Tonight's Korean class was about verb endings.",
}
SPREAD = 0.083  # That of the default embedder, for which the thresholds were chosen.
_LEAST_STRETCH, _MOST_STRETCH = 0.6, 1.6

Embed = Callable[[Sequence[str]], Vectors]


class Scale(NamedTuple):
    """What is known of an embedder before any user has said anything.

    Attributes:
        usual: The mean of its vectors.
        stretch: The factor that brings its closeness to the common scale.
    """

    usual: Vectors | float = 0.0
    stretch: float = 1.0


def measured(documents: Embed, queries: Embed) -> Scale:
    questions, answers = queries(list(_SAMPLES)), documents(list(_SAMPLES.values()))
    cosines = np.vecdot(questions[:, None], answers)
    unrelated = cosines[~np.eye(len(cosines), dtype=bool)]
    spread = unrelated.std() / max(1 - unrelated.mean(), 1e-6)
    stretch = np.clip(SPREAD / max(spread, 1e-6), _LEAST_STRETCH, _MOST_STRETCH)
    return Scale(answers.mean(axis=0), float(stretch))

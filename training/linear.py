"""The parts of the reader that are linear: for questions, their answers, and the word reader."""

from collections import Counter

import numpy as np
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression, Ridge

from examples import Example, plain, rows
from memory_plugins._models.encoder import Encoder
from memory_plugins._models.reader import ASKS, word_codes, word_places

KNOWN_WORDS = 9000


def _by_label(features, asked: list[Example], **settings) -> list[LogisticRegression]:
    wanted = ([label in each.asks for each in asked] for label in ASKS)
    return [LogisticRegression(max_iter=500, **settings).fit(features, one) for one in wanted]


def questions(examples: list[Example], encoder: Encoder) -> dict[str, np.ndarray]:
    asked = [each for each in examples if each.asks]
    features = np.concatenate([encoder(each.text).means for each in asked])
    mean, spread = features.mean(axis=0), features.std(axis=0)
    models = _by_label((features - mean) / spread, asked, C=0.01, class_weight={False: 1, True: 2})
    weight = np.concatenate([model.coef_ for model in models]) / spread
    bias = np.concatenate([model.intercept_ for model in models]) - weight @ mean
    return {"weight": weight, "bias": bias}


def answers(encoder: Encoder) -> dict[str, np.ndarray]:
    """Fit the map from a message's vector to those of the remarks that should shape its reply."""
    pairs = [
        (message, remark)
        for _, first, question, request, *later in rows("relevance-*.tsv")
        for message in (question, request)
        for remark in (first, *later)
    ]
    vectors = {text: encoder.embed(text) for text in {text for pair in pairs for text in pair}}
    messages, remarks = (
        np.array([vectors[text] for text in side]) for side in zip(*pairs, strict=True)
    )
    plain = Ridge(alpha=10).fit(messages, remarks).coef_
    # Directions in which all remarks vary say little about any one of them, so they count for less.
    spread = np.cov(remarks.T)
    evened = np.linalg.solve(spread + np.eye(len(spread)) * spread.diagonal().mean(), plain)
    mean = messages.mean(axis=0)
    weight = sum(
        each / np.linalg.norm((messages - mean) @ each.T, axis=1).mean() for each in (plain, evened)
    )
    return {"weight": weight, "bias": -weight @ mean}


def _bags(texts: list[str], known: np.ndarray) -> csr_array:
    places = [word_places(text, known) for text in texts]
    starts = np.cumsum([0, *map(len, places)], dtype=np.int32)
    columns = np.concatenate(places).astype(np.int32)
    return csr_array((np.ones(len(columns)), columns, starts), (len(texts), len(known)))


def words(examples: list[Example]) -> dict[str, np.ndarray]:
    """Every text has the empty word, so that word's row serves as the bias."""
    sentences, kinds = [], []
    for each in (each for each in examples + [*plain()] * 6 if not each.somewhere):
        for (start, end), credit in zip(each.spans, each.credit(), strict=True):
            if credit.any():
                sentences.append(each.text[start:end])
                kinds.append(credit.argmax())
    asked = [each for each in examples if each.asks]
    ours = (each.text for each in examples + [*plain()] * 6 + asked if not each.everywhere)
    counts = Counter(code for text in ours for code in word_codes(text))
    known = np.sort([code for code, _ in counts.most_common(KNOWN_WORDS)]).astype(np.uint32)
    settings = {"fit_intercept": False, "class_weight": {False: 1, True: 3}}
    models = _by_label(_bags([each.text for each in asked], known), asked, C=3, **settings)
    stated = LogisticRegression(max_iter=500, fit_intercept=False)
    return {
        "known": known,
        "kinds": stated.fit(_bags(sentences, known), kinds).coef_.T,
        "asks": np.concatenate([model.coef_ for model in models]).T,
    }

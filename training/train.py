"""Make the reader again, on a CPU. It prints how it does on examples that were held out."""

import random
from argparse import ArgumentParser
from collections import defaultdict
from pathlib import Path
from statistics import mean

import linear
import numpy as np
import statements
from mixtures import mixtures

import examples
from examples import PROFILE, Example
from memory_plugins import LocalEmbedder
from memory_plugins._models.encoder import DATA, weights
from memory_plugins._models.local_embedder import on_all_cores
from memory_plugins._models.reader import ASKS, EncoderReader, Reader, WordReader
from memory_plugins._recall.stated import SURE

PARTS = ("words", "questions", "answers", "reader")


def report(reader: Reader, held_out: list[Example]) -> None:
    shares = defaultdict(list)
    for each in held_out:
        group = "English" if each.language == "en" else "other languages"
        if each.asks:
            chances, _ = reader.question(each.text)
            for label in (label for label in ASKS if label in each.asks or chances[label] > 0.5):
                shares[f"Question, {label}: right"].append(
                    label in each.asks and chances[label] > 0.5
                )
        elif each.source != "pairs":
            found = reader.read([each.text]).statements
            enters = any(one.kind in PROFILE and one.confidence >= SURE for one in found)
            name = "Found" if each.kinds & PROFILE else "Chatter" if each.everywhere else "Junk"
            if name != "Junk" or not each.kinds:
                shares[f"{name}, {each.source}, {group}"].append(enters)
    for name, results in sorted(shares.items()):
        print(f"{name}: {mean(results):.3f} of {len(results)}")


def save(name: str, arrays: dict[str, np.ndarray], precision: type = np.float16) -> None:
    floats = {key: each.astype(precision) for key, each in arrays.items() if each.dtype.kind == "f"}
    np.savez_compressed(DATA / name, **arrays | floats)


def with_more_of(files: list[str], kept: list[Example]) -> list[Example]:
    """Return the examples of some files four times over, among a sample of all."""
    new = {examples.untagged(row[-1]) for name in files for row in examples.rows(name)}
    return random.Random(0).sample(kept, len(kept) // 2) + [e for e in kept if e.text in new] * 4


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("chatter", type=Path, help="a folder with clinc.tsv and arena.jsonl")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--mend", nargs="+", default=(), metavar="FILE", help="new files in data/")
    options = parser.parse_args()
    everything = [*examples.written(), *examples.chatter(options.chatter)]
    kept, encoder = [each for each in everything if not each.held_out], LocalEmbedder()._encoder()
    if "words" in options.only:
        save("words", linear.words(kept))
    if "questions" in options.only:
        save("questions", linear.questions(kept, encoder), np.float32)
    if "answers" in options.only:
        save("answers", linear.answers(encoder))
    if "reader" in options.only:
        kept = [*map(examples.restyled, kept), *mixtures(kept)]
        kept += [*examples.plain(), *examples.plain(), *examples.plain_in_company()]
        if options.mend:
            kept = with_more_of(options.mend, kept)
        prepared = on_all_cores(lambda each: statements.prepare(each, encoder), kept, 10**6)
        start = weights("reader") if options.mend else None
        for epoch, arrays in enumerate(statements.fit(prepared, encoder, start), 1):
            save("reader", arrays)
            print(f"Epoch {epoch} is done.", flush=True)
    weights.cache_clear()
    for reader in WordReader(), EncoderReader(LocalEmbedder()):
        print(f"\n{type(reader).__name__}")
        report(reader, [each for each in everything if each.held_out])


if __name__ == "__main__":
    main()

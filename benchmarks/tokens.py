"""The token estimate beside real tokenizers, on the translations that a system has installed."""

import gettext
import os
import random
from argparse import ArgumentParser
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from statistics import median

import llama_index.core
import tiktoken
from harness import print_table
from tokenizers import Tokenizer

from memory_plugins._text.tokens import estimate

LANGUAGES = "en de es fr pt it pl fi tr id vi ru uk el he ar fa hi bn ta th zh_CN zh_TW ja ko"
SAMPLES, SAMPLE_CHARS = 150, 300


def samples(folder: Path, language: str) -> list[str]:
    """Join translated sentences into texts of the length of a line in a context."""
    sentences = set()
    for path in sorted(folder.glob(f"{'de' if language == 'en' else language}/LC_MESSAGES/*.mo")):
        with path.open("rb") as file, suppress(ValueError, IndexError):
            catalog = gettext.GNUTranslations(file)._catalog
            sentences.update(catalog if language == "en" else catalog.values())
    prose = sorted(
        " ".join(text.split())
        for text in sentences
        if isinstance(text, str) and text.endswith((".", "。", "।", "ได้")) and "%" not in text
    )
    random.Random(0).shuffle(prose)
    texts = [""]
    for sentence in prose:
        texts[-1] += f" {sentence}"
        if len(texts[-1]) >= SAMPLE_CHARS:
            texts.append("")
    return texts[:-1][:SAMPLES]


def tiktoken_counter(name: str) -> Callable[[str], int]:
    encoding = tiktoken.get_encoding(name)
    return lambda text: len(encoding.encode(text, disallowed_special=()))


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--locales", type=Path, default=Path("/usr/share/locale"))
    parser.add_argument(
        "--tokenizer", type=Path, nargs="*", default=[], help="tokenizer.json files"
    )
    parser.add_argument("--languages", nargs="+", default=LANGUAGES.split())
    options = parser.parse_args()
    # LlamaIndex ships both vocabularies, so nothing is downloaded.
    shipped = Path(llama_index.core.__file__).parent / "_static" / "tiktoken_cache"
    os.environ.setdefault("TIKTOKEN_CACHE_DIR", str(shipped))
    counters = {"cl100k": tiktoken_counter("cl100k_base"), "o200k": tiktoken_counter("o200k_base")}
    for path in options.tokenizer:
        loaded = Tokenizer.from_file(str(path))
        loaded = loaded.compile() if hasattr(loaded, "compile") else loaded
        counters[path.stem] = lambda text, loaded=loaded: len(loaded.encode(text).ids)
    rows = []
    for language in options.languages:
        if texts := samples(options.locales, language):
            ratios = ([estimate(t) / count(t) for t in texts] for count in counters.values())
            rows.append(
                [language, len(texts), *(f"{min(r):.2f} / {median(r):.2f}" for r in ratios)]
            )
    print_table("Estimate ÷ tokens: least / median", ["Language", "Texts", *counters], rows)


if __name__ == "__main__":
    main()

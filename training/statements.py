"""Learning what sentences state: low-rank changes to the upper layers, and a last layer."""

import random
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from examples import Example
from memory_plugins._models.encoder import LAYERS, SHARED_LAYERS, WIDTH, Encoder, widened
from memory_plugins._models.reader import KINDS, encoded, sentence_numbers
from memory_plugins._storage.collection import chunks

RANK, HEADS, EPOCHS, RATE = 16, 12, 6, 1.8e-3
# The share of each source that one epoch sees. Chatter is long and easy, so a sample will do.
SHARES = {
    "clinc": 0.15,
    "arena": 0.2,
    "questions": 0.2,
    "mixed": 0.17,
    "pairs": 0.4,
}
# Where the processor has bfloat16, it multiplies four times as fast, and the result is as good.
_PRECISION = torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32
_BATCH_EXAMPLES, _BATCH_TOKENS = 20, 480
# A batch has texts of one length, and so mostly of one source. A step takes several, to even out.
_BATCHES_IN_A_STEP = 2
_PARTS = [f"attention.self.{part}" for part in ("query", "key", "value")]
_PARTS += ["attention.output.dense", "intermediate.dense", "output.dense"]


@dataclass
class Prepared:
    """An example's tokens, and the sentence that each is in."""

    example: Example
    middle: torch.Tensor
    sentences: torch.Tensor
    credit: torch.Tensor


def prepare(example: Example, encoder: Encoder) -> Prepared:
    middle, ends, *_ = encoded(encoder, example.passages)
    parts = middle, sentence_numbers(ends, example.spans), example.credit()
    return Prepared(example, *map(torch.from_numpy, parts))


class Dense(nn.Module):
    def __init__(self, name: str, stored: dict[str, torch.Tensor]):
        super().__init__()
        self.name, self.weight = name, stored[f"{name}.weight"].to(_PRECISION)
        outputs, inputs = self.weight.shape
        self.bias = nn.Parameter(stored[f"{name}.bias"].clone())
        self.down = nn.Parameter(torch.randn(RANK, inputs) * 2 / inputs**0.5)
        self.up = nn.Parameter(torch.zeros(outputs, RANK))

    def forward(self, tokens):
        parts = (each.to(_PRECISION) for each in (tokens, self.bias, self.down, self.up))
        tokens, bias, down, up = parts
        return functional.linear(tokens, self.weight, bias).addmm_(tokens @ down.T, up.T)


class Layer(nn.Module):
    def __init__(self, name: str, stored: dict[str, torch.Tensor]):
        super().__init__()
        self.name, self.stored = name, stored
        self.dense = nn.ModuleList(Dense(f"{name}.{part}", stored) for part in _PARTS)

    def forward(self, tokens, present):
        *attention, attended, widen, narrow = self.dense
        parts = (each(tokens).view(*present.shape, HEADS, -1).transpose(1, 2) for each in attention)
        parts = (each.float() for each in parts)
        mixed = functional.scaled_dot_product_attention(*parts, present[:, None, None])
        mixed = attended(mixed.transpose(1, 2).reshape(tokens.shape))
        tokens = self.added(tokens, mixed, "attention.output")
        return self.added(tokens, narrow(functional.gelu(widen(tokens))), "output")

    def added(self, tokens, change, part):
        norm = (self.stored[f"{self.name}.{part}.LayerNorm.{end}"] for end in ("weight", "bias"))
        return functional.layer_norm(
            tokens + functional.dropout(change, 0.05), [WIDTH], *norm, 1e-12
        )


class Model(nn.Module):
    def __init__(self, encoder: Encoder):
        super().__init__()
        stored = {name: torch.from_numpy(widened(each)) for name, each in encoder.stored.items()}
        names = (f"encoder.layer.{number}" for number in range(SHARED_LAYERS, LAYERS))
        self.layers = nn.ModuleList(Layer(name, stored) for name in names)
        self.scores = nn.Linear(WIDTH, 1 + len(KINDS))  # The first says how much a token counts.
        nn.init.normal_(self.scores.weight, std=0.005)

    def loss(self, batch: list[Prepared]):
        numbers = pad_sequence([e.sentences for e in batch], batch_first=True, padding_value=-2)
        credit = pad_sequence([each.credit for each in batch], batch_first=True)
        tokens = pad_sequence([each.middle for each in batch], batch_first=True).flatten(0, 1)
        for layer in self.layers:
            tokens = layer(tokens, numbers > -2)
        scores = self.scores(tokens).view(*numbers.shape, -1)
        members = numbers[:, None] == torch.arange(credit.shape[1])[:, None]
        kinds = scores[:, None, :, 0].masked_fill(~members, -1e4).softmax(2) @ scores[..., 1:]
        # The small floor keeps a wrong label from pulling without limit.
        losses, known = -((kinds.softmax(2) * credit).sum(2) + 1e-3).log(), credit.sum(2) > 0
        of_all = (losses * known).sum(1) / known.sum(1).sqrt()
        of_best = losses.masked_fill(~known, 1e3).amin(1)
        is_somewhere = torch.tensor([bool(each.example.somewhere) for each in batch])
        return torch.where(is_somewhere, of_best, of_all).sum() / _BATCH_EXAMPLES

    def named(self) -> dict[str, nn.Parameter]:
        found = {"scores.weight": self.scores.weight, "scores.bias": self.scores.bias}
        for dense in (dense for layer in self.layers for dense in layer.dense):
            parts = {"bias": dense.bias, "weight.up": dense.up, "weight.down": dense.down}
            found |= {f"{dense.name}.{name}": values for name, values in parts.items()}
        return found


def _batches(prepared: list[Prepared], chance: random.Random) -> list[list[Prepared]]:
    """Draw one epoch's examples, and group those of about the same length."""
    drawn = [each for each in prepared if chance.random() < SHARES.get(each.example.source, 1)]
    found = [[]]
    for each in sorted(drawn, key=lambda each: len(each.middle) * chance.uniform(0.93, 1.07)):
        if len(found[-1]) >= _BATCH_EXAMPLES or len(found[-1]) * len(each.middle) > _BATCH_TOKENS:
            found.append([])
        found[-1].append(each)
    chance.shuffle(found)
    return found


def fit(
    prepared: list[Prepared], encoder: Encoder, start: dict[str, np.ndarray] | None = None
) -> Iterator[dict[str, np.ndarray]]:
    """Yield the learned arrays after each epoch. From a `start` there is one, at a lower rate."""
    torch.manual_seed(0)
    chance, model = random.Random(0), Model(encoder)
    for name, values in (start or {}).items():
        model.named()[name].data.copy_(torch.from_numpy(values))
    prepared = [each for each in prepared if each.credit.any()]
    count, top = (1, RATE / 4) if start else (EPOCHS, RATE)
    epochs = [list(chunks(_batches(prepared, chance), _BATCHES_IN_A_STEP)) for _ in range(count)]
    groups = [
        {"params": [each for each in model.parameters() if each.ndim == dimensions], "lr": rate}
        for dimensions, rate in ((2, top), (1, top / 5))
    ]
    optimizer, steps = torch.optim.AdamW(groups, fused=True), sum(map(len, epochs))
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda n: min(n / 50, 1 - n / steps))
    for epoch in epochs:
        for batches in epoch:
            optimizer.zero_grad()
            for batch in batches:
                model.loss(batch).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1)
            optimizer.step()
            schedule.step()
        yield {name: values.detach().numpy() for name, values in model.named().items()}

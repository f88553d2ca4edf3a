"""Text that a causal model writes itself. It stands for what the model knew, beside any text that is given to keep."""

from random import Random
from typing import Final

import torch

from lexigraft_editing import render_chat
from lexigraft_transformers.calibration.job import Calibration

_MOST_PASSAGES: Final = 48
_LENGTH: Final = 48
_BUDGET_FOR_A_PASSAGE: Final = 500
_PASSAGES_FOR_A_CHAT: Final = 3
_REQUEST_WORDS: Final = 8


def own_text(job: Calibration) -> list[str]:
    """Passages that each start from a random old token, so that they differ; and chats about some of them."""
    old, rng = job.old, Random(job.seed)
    tokenizer, new_ids = old.task.tokenizer, old.rows.ids.tolist()
    words = sorted(set(tokenizer.get_vocab().values()) - {*new_ids, *tokenizer.added_tokens})
    count = min(_MOST_PASSAGES * (4 if job.tuned else 1), job.tokens // _BUDGET_FOR_A_PASSAGE + 1)

    def continued(prompts: list[list[int]], temperature: float) -> list[list[int]]:
        steps = min(_LENGTH, old.task.longest - 2 - max(map(len, prompts), default=0))
        options = {"top_k": 0, "temperature": temperature} | ({"suppress_tokens": new_ids} if new_ids else {})
        return old.runner.write(prompts, steps, **options) if steps > 0 else [[] for _ in prompts]

    torch.manual_seed(job.seed)
    # The first half of a vocabulary holds its more frequent tokens.
    prompts = [[*old.task.start, word] for word in rng.choices(words[: len(words) // 2 + 1], k=count)] if words else []
    rows = [prompt + row for prompt, row in zip(prompts, continued(prompts, 1.0), strict=True)]
    texts = tokenizer.decode_batch(rows, skip_unknown_ids=True)

    requests = [{"role": "user", "content": " ".join(text.split()[:_REQUEST_WORDS])} for text in texts]
    requests = requests[::_PASSAGES_FOR_A_CHAT]
    opened = [render_chat(tokenizer, [request], add_generation_prompt=True) for request in requests]
    if not all(opened):
        return texts
    replies = continued([old.task.encode(text or "", framed=False)[0] for text in opened], 0.5)
    for request, opening, row in zip(requests, opened, replies, strict=True):
        reply = tokenizer.decode(row, skip_unknown_ids=True)
        ended = render_chat(tokenizer, [request, {"role": "assistant", "content": reply}])
        texts.append(ended if ended and len(row) < _LENGTH else f"{opening}{reply}")
    return texts

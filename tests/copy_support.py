"""A tiny model that has learned to repeat what stands before, in a made-up language whose words have two characters."""

import copy
import random
from functools import cache

import lexigraft
from lexigraft import Tokenizer
from lexigraft_bpe import BPE, BpeTrainer

_CHARACTERS = [chr(0x4E00 + at) for at in range(160)]
_WORDS = [first + last for first, last in zip(_CHARACTERS[:80], _CHARACTERS[80:], strict=True)]
SENTENCES = ["".join(random.Random(at).sample(_WORDS, 12)) for at in range(440)]
SEEN, UNSEEN = SENTENCES[:400], SENTENCES[400:]


@cache
def by_characters():
    trainer = BpeTrainer(vocab_size=163, special_tokens=["<s>", "<unk>"], show_progress=False)
    tokenizer = lexigraft.train(Tokenizer(BPE(unk_token="<unk>")), [*_CHARACTERS, "\n"], trainer)
    return tokenizer.with_roles(bos="<s>", eos="<s>", unk="<unk>")


def copying_model():
    return copy.deepcopy(_trained())


@cache
def _trained():
    """Left to itself, so small a model takes minutes to learn to copy. So it starts with the circuit for that."""
    import torch
    import transformers

    sizes = {"hidden_size": 128, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 1}
    options = {"tie_word_embeddings": True, "attention_bias": True, "rope_theta": 1e24, "initializer_range": 0.003}
    torch.manual_seed(0)
    model = transformers.LlamaForCausalLM(
        transformers.LlamaConfig(vocab_size=163, bos_token_id=0, eos_token_id=0, **sizes, **options)
    )
    first, second = (layer.self_attn for layer in model.model.layers)
    token, previous, same = slice(12, 64), slice(76, 128), torch.eye(52)  # positions hardly rotate these coordinates
    with torch.no_grad():
        model.lm_head.weight[:, token] = torch.nn.functional.normalize(torch.randn(163, 52))
        # The first head fetches the previous token. The second fetches the token whose previous one is the current one.
        angles = 1e24 ** -(torch.arange(6) / 64)
        first.k_proj.bias[:6], first.q_proj.bias[:6], first.q_proj.bias[64:70] = (
            20,
            20 * angles.cos(),
            -20 * angles.sin(),
        )
        first.v_proj.weight[token, token], first.o_proj.weight[previous, token] = same / 3, same / 4
        second.q_proj.weight[token, token], second.k_proj.weight[token, previous] = 1.5 * same, 1.5 * same
        second.v_proj.weight[token, token], second.o_proj.weight[token, token] = same / 2, same / 2
    rng, optimizer = random.Random(0), torch.optim.Adam(model.parameters(), lr=0.002)
    for _ in range(120):
        texts = [*rng.sample(SEEN, 3), "".join(rng.sample(_CHARACTERS, 24))]
        rows = torch.tensor([[0, *by_characters().encode(f"{text}\n{text}").ids] for text in texts])
        model(rows, labels=rows).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    return model.eval()


def copied_share(model, encode):
    """Of the tokens of unseen sentences, the share that the model repeats rightly, once it has begun to."""
    import torch

    right = []
    for once in map(encode, UNSEEN):
        with torch.no_grad():
            written = model(torch.tensor([[0, *once, *encode("\n"), *once[:-1]]])).logits[0, 2 - len(once) :].argmax(1)
        right += [found == wanted for found, wanted in zip(written.tolist(), once[2:], strict=True)]
    return sum(right) / len(right)

"""Tiny models of each kind with their tokenizers, and a measure of quality that needs none of our code."""

import copy
import math
import random
from functools import cache

import lexigraft
import lexigraft_transformers
from graft_support import FOREIGN_TEXTS, TEXTS, small_gpt2, special
from lexigraft import Tokenizer
from lexigraft_transformers.calibration.tasks import Task

SEEN, UNSEEN = FOREIGN_TEXTS[:260], FOREIGN_TEXTS[260:]
_BERT = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 48}
_TASK = _BERT | {"initializer_range": 0.25}  # so that the answers depend on the text
_LLAMA = _BERT | {"num_key_value_heads": 2, "head_dim": 16, "bos_token_id": 0, "eos_token_id": 0, "pad_token_id": None}
_BART = {
    f"{stack}_{key}": value
    for stack in ("encoder", "decoder")
    for key, value in {"layers": 1, "attention_heads": 2, "ffn_dim": 48}.items()
}
MODELS = {
    "tied": ("LlamaForCausalLM", _LLAMA | {"tie_word_embeddings": True, "initializer_range": 0.1}),
    "untied": ("LlamaForCausalLM", _LLAMA | {"tie_word_embeddings": False, "initializer_range": 0.1}),
    "scaled and capped": ("Gemma2ForCausalLM", _LLAMA | {"final_logit_softcapping": 5.0}),
    "head with a bias": ("PhiForCausalLM", _LLAMA),
    "few positions": ("GPT2LMHeadModel", {"n_embd": 32, "n_layer": 2, "n_head": 2, "n_positions": 24}),
    "masked": ("BertForMaskedLM", _BERT),
    "encoder": ("BertModel", _BERT),
    "classifier": ("BertForSequenceClassification", _TASK | {"num_labels": 4}),
    "tagger": ("BertForTokenClassification", _TASK | {"num_labels": 4}),
    "reranker": ("BertForSequenceClassification", _TASK | {"num_labels": 1}),
    "question answering": ("BertForQuestionAnswering", _TASK),
    "sentinels": (
        "T5ForConditionalGeneration",
        {"d_model": 32, "d_kv": 16, "d_ff": 48, "num_layers": 1, "num_heads": 2, "decoder_start_token_id": 0},
    ),
    "denoiser": ("BartForConditionalGeneration", _BART | {"d_model": 32}),
}


@cache
def old_tokenizer(name):
    if MODELS[name][0].endswith(("CausalLM", "HeadModel")):
        return small_gpt2()
    bert = lexigraft.retrain(Tokenizer.preset("bert"), TEXTS + FOREIGN_TEXTS[:3], vocab_size=110, show_progress=False)
    return bert.with_tokens(special(*(f"<extra_id_{at}>" for at in range(8)))) if name == "sentinels" else bert


@cache
def new_tokenizer(name):
    return lexigraft.extend(old_tokenizer(name), SEEN, 40)


def base_model(name):
    """A model of its own for the caller. The tied, the untied and the encoder-decoder models have had some training."""
    return copy.deepcopy(_base_model(name))


@cache
def _base_model(name):
    import torch
    import transformers

    from lexigraft_transformers.calibration.running import Runner

    (class_name, values), tokenizer = MODELS[name], old_tokenizer(name)
    model_class = getattr(transformers, class_name)
    torch.manual_seed(0)
    model = model_class(model_class.config_class(vocab_size=tokenizer.id_limit, **values))
    if name in ("tied", "untied"):
        rng, optimizer = random.Random(0), torch.optim.Adam(model.parameters(), lr=0.01)
        rows = [[0, *tokenizer.encode(text).ids][:32] for text in TEXTS + SEEN]
        rows = [row for row in rows if len(row) == 32] + [row * 3 for row in rows if 10 < len(row) < 32]
        for _ in range(300):
            ids = torch.tensor([row[:32] for row in rng.sample(rows, 12)])
            model(ids, labels=ids).loss.backward()
            optimizer.step()
            optimizer.zero_grad()
    if model.config.is_encoder_decoder:
        rng, optimizer = random.Random(0), torch.optim.Adam(model.parameters(), lr=0.01)
        examples = list(map(Task(model.eval(), "encoder-decoder", tokenizer).example, SEEN))
        for _ in range(120):
            outputs = Runner(model).run(rng.sample(examples, 6))
            torch.nn.functional.cross_entropy(outputs.logits, outputs.labels).backward()
            optimizer.step()
            optimizer.zero_grad()
    return model.eval()


def grafted_model(name):
    return lexigraft_transformers.graft_model(base_model(name), old_tokenizer(name), new_tokenizer(name), verify=False)


def bits_per_byte(model, encode, texts, start=0):
    """Of a causal model, by the loss that transformers computes."""
    import torch

    nats = 0
    for text in texts:
        ids = torch.tensor([[start, *encode(text)]])
        with torch.no_grad():
            nats += float(model(ids, labels=ids).loss) * (ids.shape[1] - 1)
    return nats / math.log(2) / sum(len(text.encode()) for text in texts)

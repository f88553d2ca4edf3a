"""Folders with the files that a tokenizer class of transformers reads, and weights whose rows hold their own ids."""

import inspect
import io
import json
import warnings
from functools import cache

import numpy as np
from safetensors.numpy import load_file, save_file

import lexigraft
from graft_support import FOREIGN_TEXTS, TEXTS, small_gpt2, special

ALPHABET = "abcdefghijklmnopqrstuvwxyz ABCDEFGHIJKLMNOPQRSTUVWXYZ 0123456789 .,!?'-_ üõäé ÕÄ"
CORPUS = [*TEXTS, ALPHABET, " ".join(ALPHABET)]
UNSEEN = [*TEXTS[-12:], *FOREIGN_TEXTS[-12:], "Sunset  rainbow, 2024! ", " an-ther's  7", "So\nun\tset é", "ing"]


@cache
def sentencepiece_model(kind, controls=(), ids=()):
    import sentencepiece

    file, options = io.BytesIO(), {"vocab_size": 170, "character_coverage": 1, "minloglevel": 2, "num_threads": 1}
    options["control_symbols"] = list(controls)
    options |= dict(zip(("pad_id", "eos_id", "unk_id", "bos_id"), ids, strict=False))
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(CORPUS), model_writer=file, model_type=kind, **options
    )
    return file.getvalue()


def pieces(kind):
    import sentencepiece

    model = sentencepiece.SentencePieceProcessor(model_proto=sentencepiece_model(kind))
    return [model.id_to_piece(at) for at in range(len(model))]


@cache
def word_pieces():
    return lexigraft.retrain(lexigraft.Tokenizer.preset("bert"), CORPUS, vocab_size=170, show_progress=False)


@cache
def merges_with_word_ends():
    import tokenizers

    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(end_of_word_suffix="</w>"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
    names = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", "<|startoftext|>", "<|endoftext|>"]
    options = {"vocab_size": 240, "special_tokens": names, "end_of_word_suffix": "</w>", "show_progress": False}
    tokenizer.train_from_iterator(CORPUS, tokenizers.trainers.BpeTrainer(**options))
    return tokenizer.model


def write_vocabulary_files(folder, cls, **options):
    """What a class needs, but no tokenizer.json unless it reads nothing else."""
    name, files = cls.__name__, set(cls.vocab_files_names.values())
    kind = "bpe" if getattr(getattr(cls, "model", None), "__name__", "") == "BPE" or "M2M" in name else "unigram"
    folder.mkdir(exist_ok=True)
    models = [file for file in files if file.endswith((".model", ".spm")) and "Qwen" not in name]
    defaults = [parameter.default for parameter in inspect.signature(cls).parameters.values()]
    controls = ("[CLS]", "[SEP]", "[MASK]") * ("[CLS]" in defaults) + ("<cls>", "<sep>") * ("<cls>" in defaults)
    order = (0, 1, 2, -1) * name.startswith(("T5", "Pegasus", "Udop", "VideoPrism"))
    for file in models:
        (folder / file).write_bytes(sentencepiece_model(kind, controls, order))
    if name.startswith("Qwen3"):
        small_gpt2().save(folder / "tokenizer.json")
    elif "merges.txt" in files:
        if name.startswith(("CLIP", "Herbert", "OpenAIGPT")):
            merges_with_word_ends().save(str(folder))
        else:
            names = ("<s>", "<pad>", "</s>", "<unk>", "<mask>", "[CLS]", "[SEP]", "[UNK]", "[PAD]", "[MASK]")
            control = ("<|startoftranscript|>", "<|notimestamps|>") * name.startswith("Whisper")
            tokenizer = small_gpt2().with_tokens(special(*names, *control))
            lexigraft.export(tokenizer, folder / "vocab.json")
            (folder / "vocab.json").write_text(json.dumps(tokenizer.get_vocab()))
    elif "vocab.json" in files:  # in another order than the model's, as fairseq has it
        tokens = ["<s>", "<pad>", "</s>", "<unk>", *sorted(pieces(kind)[3:]), "madeupword0000", "ß"]
        (folder / "vocab.json").write_text(json.dumps({token: at for at, token in enumerate(tokens)}))
    elif files & {"vocab.txt", "prophetnet.tokenizer"}:
        tokenizer = word_pieces().with_tokens(special("<unk>", "<cls>", "<sep>") * name.startswith("Funnel"))
        lexigraft.export(tokenizer, folder / min(files & {"vocab.txt", "prophetnet.tokenizer"}), format="vocab.txt")
    elif files == {"tokenizer.json"}:
        (folder / "source.model").write_bytes(sentencepiece_model(kind))
        lexigraft.load(folder / "source.model").save(folder / "tokenizer.json")
        (folder / "source.model").unlink()
    entities = ["[PAD]", "[UNK]", "[MASK]", "[MASK2]"]
    if "entity_vocab.json" in files:
        (folder / "entity_vocab.json").write_text(json.dumps({entity: at for at, entity in enumerate(entities)}))
    options |= {"tags_dict": {"html": 0}} if "Markup" in name else {}
    (folder / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": name, **options}))
    return folder


def with_weights(folder, size, **config):
    (folder / "config.json").write_text(json.dumps({"vocab_size": size, **config}))
    rows = np.stack([np.arange(size, dtype=np.float32)] * 2, 1)
    save_file({"embed_tokens.weight": rows}, folder / "model.safetensors")
    return folder


def rows_of(folder, ids):
    return load_file(folder / "model.safetensors")["embed_tokens.weight"][ids, 0].tolist()


def changed(folder, path, **options):
    """A folder's tokenizer after pruning and extending, as the commands leave it in a lone file."""
    with warnings.catch_warnings(action="ignore"):
        pruned = lexigraft.prune(lexigraft.Tokenizer.from_pretrained(folder, **options), CORPUS[:40], remove=6)
        lexigraft.extend(pruned, FOREIGN_TEXTS[:100], new_tokens=12).save(path)
    return lexigraft.load(path, **options)

"""A transformers tokenizer on our engine equals the untouched one. These run on transformers 5 and on the last 4.x."""

import copy
import json
import pickle
import random
from functools import cache

import attrs
import pytest
import tokenizers

import lexigraft
from lexigraft import InvalidValueError, LexigraftWarning, Registry
from lexigraft.plugin import hookimpl
from lexigraft_transformers import use_lexigraft
from small import TEXTS, trained

transformers = pytest.importorskip("transformers")
pytestmark = pytest.mark.slow

MODELS = [
    *("openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct", "google-bert/bert-base-uncased"),
    *("FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base", "google-t5/t5-small", "openai/whisper-tiny"),
]
WORDS = ["the", "The", "sea", "shells,", "don't", "12", "345.6", "naïve", "Привет", "世界", "(x+y)!", "unbelievably"]
CHAT = "{% for m in messages %}{{ m.role }}: {{ m.content }}{{ eos_token }}{% endfor %}"


def is_ours(tokenizer):
    return not isinstance(tokenizer.backend_tokenizer, tokenizers.Tokenizer)


@cache
def untouched(name):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    if tokenizer.backend_tokenizer.post_processor is None:
        # Without one the reference loses track of sequences, as the manual says. transformers 5 sets this one itself.
        tokenizer.backend_tokenizer.post_processor = tokenizers.processors.TemplateProcessing("$A:0", "$A:0 $B:1")
    return tokenizer


@pytest.fixture
def small(tmp_path):
    """An untouched tokenizer and one on our engine."""
    trained("bert").save_pretrained(tmp_path)
    theirs, ours = (transformers.AutoTokenizer.from_pretrained(tmp_path) for _ in range(2))
    return theirs, use_lexigraft(ours)


def random_call(rng, tokenizer):
    split = rng.random() < 0.2 and getattr(tokenizer, "add_prefix_space", True) is not False

    def text():
        words = rng.choices(WORDS, k=rng.randint(1, 25)) + [tokenizer.pad_token] * (rng.random() < 0.1)
        return words if split else " ".join(words)

    rows = rng.choice([None, 1, 4])
    texts = [text() if rows is None else [text() for _ in range(rows)] for _ in range(rng.choice([1, 1, 2]))]
    options = {"is_split_into_words": split, "padding": rng.choice([False, True, "max_length"])}
    for flag in ("offsets_mapping", "special_tokens_mask", "token_type_ids", "attention_mask", "length"):
        options[f"return_{flag}"] = rng.random() < 0.5
    options |= {"add_special_tokens": rng.random() < 0.8, "padding_side": rng.choice(["left", "right"])}
    if options["padding"] == "max_length" or rng.random() < 0.5:
        options |= {"truncation": True, "max_length": rng.choice([24, 32]), "stride": rng.choice([0, 2])}
        # The manual says that our further windows follow the template's type ids.
        options["return_overflowing_tokens"] = not options["return_token_type_ids"] and rng.random() < 0.5
    if options["padding"]:
        options |= {"pad_to_multiple_of": rng.choice([None, 8]), "return_tensors": rng.choice([None, "np"])}
    return texts, options


def observed(result):
    columns = {key: value.tolist() if hasattr(value, "tolist") else value for key, value in result.items()}
    rows = range(len(result.encodings))
    lookups = [(result.tokens(at), result.word_ids(at), result.sequence_ids(at)) for at in rows]
    return columns, lookups, result.n_sequences, result.char_to_token(0, 2), result.word_to_tokens(0, 1)


@pytest.mark.hub
@pytest.mark.parametrize("name", MODELS)
def test_random_calls_give_what_the_untouched_tokenizer_gives(name):
    theirs, rng = copy.deepcopy(untouched(name)), random.Random(0)
    ours = use_lexigraft(untouched(name))
    assert type(ours) is type(theirs)
    assert (is_ours(ours), is_ours(theirs)) == (True, False)
    for turn in range(200):
        theirs.truncation_side = ours.truncation_side = rng.choice(["left", "right"])
        if turn == 100:
            tokens = ["shells,", tokenizers.AddedToken("sea", single_word=True), "shells,"]
            assert ours.add_tokens(tokens) == theirs.add_tokens(tokens)
            assert ours.add_special_tokens({"pad_token": "<|p|>"}) == theirs.add_special_tokens({"pad_token": "<|p|>"})
        texts, options = random_call(rng, theirs)
        expected = theirs(*texts, **options)
        assert observed(ours(*texts, **options)) == observed(expected), (texts, options)
        for skip in (False, True):
            ids = expected.encodings[0].ids
            assert ours.decode(ids, skip_special_tokens=skip) == theirs.decode(ids, skip_special_tokens=skip)
    chat = [{"role": "user", "content": "naïve sea"}]
    options = {"chat_template": theirs.chat_template or CHAT, "return_dict": False}
    assert ours.apply_chat_template(chat, **options) == theirs.apply_chat_template(chat, **options)
    assert (ours.get_vocab(), len(ours), ours.vocab_size) == (theirs.get_vocab(), len(theirs), theirs.vocab_size)
    assert ours.added_tokens_decoder == theirs.added_tokens_decoder
    assert ours.num_special_tokens_to_add(pair=True) == theirs.num_special_tokens_to_add(pair=True)
    untouched.cache_clear()


@pytest.mark.hub
def test_whisper_follows_its_language():
    theirs = untouched("openai/whisper-tiny")
    ours = use_lexigraft(copy.deepcopy(theirs))
    before = ours("sea").input_ids
    for tokenizer in (theirs, ours):
        tokenizer.set_prefix_tokens(language="french", task="translate")
    assert ours("sea").input_ids == theirs("sea").input_ids != before


@pytest.mark.parametrize("template", ["$A", "[CLS]:1 [MASK]:0 $A:2 [SEP]:1", "$A [SEP]", "$A [SEP] $A"])
def test_a_batch_by_columns_is_that_of_the_untouched_tokenizer(small, template):
    rng, kinds = random.Random(0), [None, "np", *["pt"] * transformers.is_torch_available()]
    for tokenizer in small:
        special = [(token, tokenizer.convert_tokens_to_ids(token)) for token in ("[CLS]", "[SEP]", "[MASK]")]
        processor = tokenizers.processors.TemplateProcessing(template, special_tokens=special)
        tokenizer.backend_tokenizer.post_processor = processor
    for _ in range(60):
        sizes = rng.choices(rng.choice([[0], [0, 1, 3, 20], [20], [1, 900]]), k=rng.choice([4, 9]))
        texts = [" ".join(rng.choices([*WORDS, "[SEP]"], k=size)) for size in sizes]
        options = {f"return_{flag}": rng.random() < 0.6 for flag in ("special_tokens_mask", "token_type_ids", "length")}
        options |= {"add_special_tokens": rng.random() < 0.8, "padding_side": rng.choice(["left", "right"])}
        options |= rng.choice([{}, {"padding": "max_length", "max_length": 8}, {"padding": True}])
        if template.count("$A") == 1 and rng.random() < 0.5:
            options |= {"truncation": True, "max_length": rng.choice([4, 8])}
        if options.get("padding") is True:
            options |= {"return_tensors": rng.choice(kinds), "return_offsets_mapping": rng.random() < 0.2}
        small[0].truncation_side = small[1].truncation_side = rng.choice(["left", "right"])
        theirs, ours = (
            {
                key: (value.dtype, value.shape, value.tolist()) if hasattr(value, "dtype") else value
                for key, value in tokenizer(texts, **options).items()
            }
            for tokenizer in small
        )
        assert ours == theirs, (sizes, options)


def test_a_batch_with_a_text_that_is_too_long_warns_as_before(small):
    for tokenizer in small:
        tokenizer.model_max_length = 9
        tokenizer(["the sea"] * 4)
        assert not tokenizer.deprecation_warnings
        tokenizer(["the sea"] * 4 + ["sea " * 9])
        assert any(tokenizer.deprecation_warnings.values())


def test_a_tie_between_splits_is_settled_with_the_scores_that_are_in_memory():
    # The JSON parser of `tokenizers` reads the last score one step too low, which would make "a" "b" the better split.
    pieces = [("<unk>", 0.0), ("a", -2.0), ("b", -0.012292861938476562), ("ab", -2.0122928619384766)]
    theirs = tokenizers.Tokenizer(tokenizers.models.Unigram(pieces, 0))
    ours = transformers.PreTrainedTokenizerFast(tokenizer_object=theirs)
    ours.backend_tokenizer.model = theirs.model  # transformers made its copy through JSON
    use_lexigraft(ours)
    assert ours("ab").input_ids == theirs.encode("ab").ids
    assert tokenizers.Tokenizer.from_str(theirs.to_str()).encode("ab").ids != theirs.encode("ab").ids


def test_copies_stay_on_our_engine_and_apart(small, tmp_path):
    theirs, ours = small
    for other in (pickle.loads(pickle.dumps(ours)), copy.deepcopy(ours)):
        assert is_ours(other)
        assert other(TEXTS) == theirs(TEXTS)
        assert other.add_tokens(["sea shells"]) == 1
    assert len(ours) == len(theirs)
    assert pickle.loads(pickle.dumps(ours(TEXTS))).word_ids(1) == theirs(TEXTS).word_ids(1)
    for tokenizer in small:
        tokenizer.add_tokens(["sea shells"])
    ours.save_pretrained(tmp_path / "saved")
    assert transformers.AutoTokenizer.from_pretrained(tmp_path / "saved")(TEXTS) == theirs(TEXTS)


@pytest.mark.parametrize(
    "change",
    [
        lambda backend: setattr(backend.normalizer, "lowercase", False),
        lambda backend: setattr(backend, "normalizer", None),
        lambda backend: setattr(backend, "pre_tokenizer", tokenizers.pre_tokenizers.WhitespaceSplit()),
        lambda backend: setattr(backend.model, "max_input_chars_per_word", 3),
        lambda backend: setattr(backend, "post_processor", tokenizers.processors.TemplateProcessing("$A")),
        lambda backend: backend.train_from_iterator(
            ["a"],
            tokenizers.trainers.WordPieceTrainer(
                special_tokens=["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"], show_progress=False
            ),
        ),
    ],
)
def test_a_change_to_the_backend_is_followed(small, change):
    theirs, ours = small
    before = ours("The shells, surely").input_ids
    for tokenizer in small:
        change(tokenizer.backend_tokenizer)
    assert ours("The shells, surely").input_ids == theirs("The shells, surely").input_ids != before


def test_ids_without_a_token_are_treated_as_before(small):
    theirs, ours = small
    assert ours.decode([20, 5000]) == theirs.decode([20, 5000])
    for tokenizer in small:
        with pytest.raises(OverflowError):
            tokenizer.decode([20, -100])


def test_what_cannot_run_here_is_handed_over_or_refused_by_name(small, monkeypatch):
    theirs, ours = small
    assert ours.train_new_from_iterator(TEXTS, 60, show_progress=False).vocab_size == 60
    assert ours.backend_tokenizer.reference.decode([20]) == theirs.decode([20])
    custom = tokenizers.pre_tokenizers.PreTokenizer.custom(object())
    with pytest.raises(InvalidValueError, match="cannot run this pre_tokenizer"):
        ours.backend_tokenizer.pre_tokenizer = custom
    theirs.backend_tokenizer.pre_tokenizer = custom
    with pytest.raises(InvalidValueError, match="Custom PreTokenizer"):
        use_lexigraft(theirs)
    with pytest.raises(TypeError, match="not a str"):
        use_lexigraft("gpt2")
    monkeypatch.setattr("lexigraft_transformers.backend.switching.version", lambda name: "6.0.0")
    with pytest.warns(LexigraftWarning, match="this is 6.0.0"):
        use_lexigraft(ours)


def streamed(backend, ids, **options):
    stream = tokenizers.decoders.DecodeStream(**options)
    return [stream.step(backend, at) or "" for at in ids]


def both(style, folder, **options):
    """An untouched tokenizer, one that was switched, and one that was made from ours."""
    tok = trained(style).with_tokens([lexigraft.AddedToken(name, special=True) for name in ("<think>", "</think>")])
    tok.replace(settings=options).save_pretrained(folder)
    theirs, ours = (transformers.AutoTokenizer.from_pretrained(folder) for _ in range(2))
    return theirs, use_lexigraft(ours), use_lexigraft(tok.replace(settings=options))


@pytest.mark.parametrize("style", ["gpt2", "sentencepiece", "bert"])
@pytest.mark.parametrize("skip", [False, True])
def test_a_decode_stream_takes_our_backend(style, skip, tmp_path):
    def pieces(tokenizer):
        first = streamed(
            tokenizer.backend_tokenizer, tokenizer("<think>the sea 世界").input_ids, skip_special_tokens=skip
        )
        tokenizer.add_tokens(["sunrise"])
        return first + streamed(
            tokenizer.backend_tokenizer, tokenizer("sea sunrise").input_ids, skip_special_tokens=skip
        )

    theirs, *others = map(pieces, both(style, tmp_path))
    assert "sunrise" in "".join(theirs)
    assert others == [theirs] * 2


def test_a_decode_stream_runs_a_third_partys_decoder():
    class Shouting:
        def decode(self, tokens):
            return [token.upper() for token in tokens]

    backend = use_lexigraft(trained("bert").replace(decoder=Shouting())).backend_tokenizer
    assert "".join(streamed(backend, backend.encode("the sea").ids, skip_special_tokens=True)) == "THESEA"


@pytest.mark.skipif(transformers.__version__ < "5", reason="it has no response templates")
def test_a_response_is_parsed_from_its_ids(tmp_path):
    fields = {"thinking": {"open": "<think>", "close": "</think>"}, "content": {"close": "<|endoftext|>"}}
    template = {"defaults": {"role": "assistant"}, "start_anchor": "assistant:", "fields": fields}
    for tokenizer in both("gpt2", tmp_path, response_template=template, chat_template=CHAT):
        ids = tokenizer("<think>the sea</think>世界<|endoftext|>").input_ids
        message = tokenizer.parse_response(ids, prefix="")
        assert message == {"role": "assistant", "thinking": "the sea", "content": "世界"}


@pytest.mark.parametrize("pair", [None, "she sells"])
@pytest.mark.parametrize("limit", [None, 8])
def test_post_process_takes_our_encodings(small, pair, limit):
    def processed(backend):
        parts = [backend.encode(text, add_special_tokens=False) for text in ("the sea shells " * 3, pair) if text]
        if limit:
            backend.enable_truncation(limit, stride=1)
            backend.enable_padding(length=limit + 2)
        return json.loads(backend.post_process(*parts).__getstate__())

    theirs, ours = (processed(tokenizer.backend_tokenizer) for tokenizer in small)
    assert (theirs["tokens"][0], bool(theirs["overflowing"])) == ("[CLS]", bool(limit))
    assert ours == theirs


@attrs.frozen
class Spelling:
    def normalize(self, text):
        return text.replace("C", "sea")


class Plugin:
    @hookimpl
    def lexigraft_normalizers(self):
        return {"Spelling": Spelling}


@pytest.mark.parametrize("plugins", [[Plugin()], []], ids=["offered", "not offered"])
def test_a_lexigraft_tokenizer_with_a_third_partys_stage_becomes_a_transformers_one(plugins, tmp_path):
    tok = trained("gpt2").replace(normalizer=Spelling(), settings={"chat_template": CHAT}, registry=Registry(plugins))
    ours = use_lexigraft(tok.with_roles(pad="<|endoftext|>"))
    assert (ours.eos_token, ours.pad_token_id) == ("<|endoftext|>", tok.token_to_id("<|endoftext|>"))
    ids = ours.apply_chat_template([{"role": "user", "content": "the C"}], return_dict=False)
    assert ours.decode(ids) == "user: the sea<|endoftext|>"
    assert ours(["the C", "a"], padding=True).attention_mask == [[1, 1], [1, 0]]
    assert ours.convert_tokens_to_string(ours.tokenize("the C")) == "the sea"
    with pytest.raises(InvalidValueError, match="leaves `train` to `tokenizers`"):
        ours.backend_tokenizer.train([])
    backend = ours.backend_tokenizer
    assert "".join(streamed(backend, backend.encode("the C é").ids)) == "the sea é"
    assert backend.post_process(backend.encode("the"), backend.encode(" C")).ids == ours("the sea").input_ids
    if plugins:
        with pytest.warns(LexigraftWarning, match="other libraries will not load"):
            ours.save_pretrained(tmp_path)
        assert json.loads((tmp_path / "tokenizer.json").read_bytes())["normalizer"]["type"] == "Spelling"
        assert lexigraft.load(tmp_path, registry=tok.registry).encode("the C").ids == ours("the C").input_ids


def tiny(cls, tokenizer):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    config = transformers.BertConfig(vocab_size=len(tokenizer), is_decoder="LMHead" in cls, **sizes)
    return getattr(transformers, cls)(config).eval()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("strategy", ["simple", "first"])
def test_the_token_classification_pipeline_agrees(small, strategy):
    model = tiny("BertForTokenClassification", small[0])
    theirs, ours = (
        transformers.pipeline("token-classification", model=model, tokenizer=t, aggregation_strategy=strategy)(
            TEXTS[:4]
        )
        for t in small
    )
    assert ours == theirs
    assert any(ours)


@pytest.mark.filterwarnings("ignore")
def test_question_answering_agrees(small):
    model, question, context = tiny("BertForQuestionAnswering", small[0]), "what is silent", " ".join(TEXTS[:4])

    def answer(tokenizer):
        if transformers.__version__ < "5":
            ask = transformers.pipeline("question-answering", model=model, tokenizer=tokenizer)
            return ask(question=question, context=context, max_seq_len=128, top_k=3)
        # transformers 5 has no such pipeline, and this is its recipe.
        inputs = tokenizer(question, context, truncation="only_second", max_length=40, return_tensors="pt")
        inside = [at for at, of in enumerate(inputs.sequence_ids()) if of == 1]
        return inputs.token_to_chars(inside[model(**inputs).start_logits[0, inside].argmax()])

    assert answer(small[1]) == answer(small[0])


@pytest.mark.filterwarnings("ignore")
def test_generating_with_a_streamer_agrees(small):
    model = tiny("BertLMHeadModel", small[0])

    def streamed(tokenizer):
        streamer = transformers.TextIteratorStreamer(tokenizer)
        model.generate(tokenizer("the sea", return_tensors="pt").input_ids, max_new_tokens=12, streamer=streamer)
        return list(streamer)

    assert streamed(small[1]) == streamed(small[0])
    assert "the sea" in "".join(streamed(small[1]))


@pytest.mark.filterwarnings("ignore")
def test_mapping_a_dataset_in_two_processes_and_a_training_step_agree(small, tmp_path):
    datasets = pytest.importorskip("datasets")

    def loss(tokenizer):
        data = datasets.Dataset.from_dict({"text": TEXTS, "label": [0, 1] * 6})
        data = data.map(lambda rows: tokenizer(rows["text"]), batched=True, num_proc=2)
        arguments = transformers.TrainingArguments(
            tmp_path, max_steps=1, report_to=[], use_cpu=True, save_strategy="no"
        )
        model, collator = (
            tiny("BertForSequenceClassification", tokenizer),
            transformers.DataCollatorWithPadding(tokenizer),
        )
        trainer = transformers.Trainer(model, arguments, train_dataset=data, data_collator=collator)
        return data.to_dict(), trainer.train().training_loss

    assert loss(small[1]) == loss(small[0])

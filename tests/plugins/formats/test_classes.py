"""Every tokenizer class of transformers: equal ids after a load and after a save, or a warning that names the class."""

import json
import random
import re
import shutil
import warnings
from functools import cache

import pytest

import lexigraft
from lexigraft import AddedToken, LexigraftWarning, Tokenizer
from lexigraft_text.normalizers import NFKD
from support import FRAGMENTS, SHARED, corpus

transformers = pytest.importorskip("transformers")
AutoTokenizer = transformers.AutoTokenizer

pytestmark = [pytest.mark.shared, pytest.mark.slow]

WILD, MISTRAL = SHARED / "wild", SHARED / "tokenizers" / "mistral-v1.model"
FILES = {
    "BPE": ["gpt2", "roberta", "smollm2", "qwen", "mistral", "../wild/clip/tokenizer", "../wild/phi3/tokenizer"],
    "Unigram": ["t5", "xlmr"],
    "WordPiece": ["bert", "mbert"],
}
OPTIONS = ["add_prefix_space", "legacy", "do_lower_case", "keep_accents", "strip_accents", "legacy_behaviour"]
CLASSES = sorted(
    name
    for name in dir(transformers)
    if name.endswith("Tokenizer") and name not in ("AutoTokenizer", "PreTrainedTokenizer")
)


def is_built_on_tokenizers(name):
    return issubclass(getattr(transformers, name), transformers.TokenizersBackend)


@cache
def probes():
    rng = random.Random(0)
    parts = [
        *FRAGMENTS,
        " Hello",
        "the",
        "``",
        "<s>",
        "</s>",
        "<mask>",
        "[MASK]",
        "<|endoftext|>",
        "<extra_id_1>",
        " 1",
    ]
    # SentencePiece trims a ▁ from the end of a text, and transformers does not when it converts a model.
    mixed = ["".join(rng.choices(parts, k=rng.randint(1, 12))).rstrip("▁") for _ in range(100)]
    return [*(text[:600] for text in corpus("multilingual")[::200]), *mixed, " a", "a  12 ", "a <mask> b", "a\n    b"]


@cache
def small(file):
    """A shared file's pipeline and special tokens, with a vocabulary that is quick to load."""
    texts = [text[:3000] for text in corpus("multilingual")[::150]]
    with warnings.catch_warnings(action="ignore", category=LexigraftWarning):
        return lexigraft.retrain(lexigraft.load(SHARED / "tokenizers" / f"{file}.json"), texts, vocab_size=2500)


def configured(folder, **config):
    folder.mkdir(exist_ok=True)
    path = folder / "tokenizer_config.json"
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | config))
    return folder


def copied(name, target, **config):
    shutil.copytree(WILD / name, target, copy_function=shutil.copyfile).chmod(0o755)
    return configured(target, **config)


def warned(action):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = action()
    return result, " ".join(str(warning.message) for warning in caught)


def auto(folder, **options):
    with warnings.catch_warnings(action="ignore"):
        return AutoTokenizer.from_pretrained(folder, **options)


def assert_same_ids(ours, theirs, texts=None):
    texts = texts or probes()
    if hasattr(theirs, "src_lang"):
        theirs("a")  # switches to the template for the source language
    # The classes for documents want boxes with their text, so the backend is asked.
    theirs.backend_tokenizer.no_padding()
    encode = theirs.backend_tokenizer.encode
    for text, encoding in zip(texts, ours.encode_batch(texts), strict=True):
        assert encoding.ids == encode(text).ids, text
    pair, expected = ours.encode("the", "a"), encode("the", "a")
    assert (pair.ids, pair.type_ids) == (expected.ids, expected.type_ids)


def check_load_and_save(folder, name, theirs):
    """Return whether the folder loaded without a warning."""
    ours, on_load = warned(lambda: Tokenizer.from_pretrained(folder))
    if on_load:
        assert name in on_load
    else:
        assert_same_ids(ours, theirs)
        assert ours.get_vocab() == theirs.get_vocab()
    _, on_save = warned(lambda: ours.save_pretrained(folder / "saved"))
    again = auto(folder / "saved")
    assert_same_ids(ours, again)
    assert name in on_save if on_save else type(again) is type(theirs)
    # A save declares the roles that were only inferred, and Qwen's class resets the flags of a token with a role.
    assert on_load or not on_save or "sets its own lstrip" in on_save
    return not on_load


@pytest.mark.parametrize("name", CLASSES)
def test_a_class_gives_our_ids_or_is_warned_of(tmp_path, name):
    cls = getattr(transformers, name)
    if not is_built_on_tokenizers(name):
        small("bert").save(configured(tmp_path, tokenizer_class=name) / "tokenizer.json")
        with pytest.warns(LexigraftWarning, match=f"{name} .* code of its own"):
            Tokenizer.from_pretrained(tmp_path)
        return
    rng, built = random.Random(name), 0
    kinds = [cls.model.__name__] if cls.model else FILES
    for at, file in enumerate(file for kind in kinds for file in FILES[kind]):
        options = {option: rng.random() < 0.5 for option in rng.sample(OPTIONS, rng.choice([0, 3]))}
        folder = configured(tmp_path / str(at), tokenizer_class=name, tags_dict={}, **options)
        small(file).save(folder / "tokenizer.json")
        try:
            theirs = auto(folder)
            theirs.backend_tokenizer.encode_batch(probes())
        except Exception:  # this class cannot be built from this file
            continue
        built += 1
        check_load_and_save(folder, name, theirs)

        ours, on_load = warned(lambda folder=folder: Tokenizer.from_pretrained(folder, pipeline="class"))
        if not on_load:
            assert_same_ids(ours, theirs)
            theirs.save_pretrained(folder / "theirs")
            assert check_load_and_save(folder / "theirs", name, auto(folder / "theirs"))
        assert not on_load or re.search("template|builds a|code of its own|finds none|renumbers", on_load)
    if not built:
        pytest.skip("transformers cannot build this class from any shared file")


@pytest.mark.parametrize(
    ("name", "file"),
    [
        *(("BertTokenizer", "bert"), ("RobertaTokenizer", "roberta"), ("Qwen2Tokenizer", "qwen")),
        *(("LlamaTokenizer", "mistral"), ("T5Tokenizer", "t5"), ("XLMRobertaTokenizer", "xlmr")),
    ],
)
def test_after_any_change_a_save_gives_our_ids(tmp_path, name, file):
    small(file).save(configured(tmp_path, tokenizer_class=name) / "tokenizer.json")
    loaded, texts = Tokenizer.from_pretrained(tmp_path), corpus("estonian")[:20]
    added = loaded.with_tokens(["Ann", AddedToken("<tool>", special=True, lstrip=True)])
    keeping_the_class = [
        lexigraft.extend(added, texts, new_tokens=30),
        lexigraft.fold(added, ["dokumendiga"]),
        lexigraft.prune(added, texts, remove=300),
        lexigraft.rename(added, {"<tool>": "<call>"}),
    ]
    others = [
        added.with_tokens([AddedToken("<far>", id=4000)]),
        added.with_tokens(["<first>"], place="front"),
        lexigraft.rename(added, {token: f"<{role}!>" for role, token in added.roles.items()}),
        added.replace(normalizer=NFKD()),
        added.replace(post_processor=None),
    ]
    for at, ours in enumerate([*keeping_the_class, *others]):
        _, on_save = warned(lambda ours=ours, at=at: ours.save_pretrained(tmp_path / str(at)))
        theirs = auto(tmp_path / str(at))
        assert_same_ids(ours, theirs, [*probes(), texts[0], "Annual <tool> <call> <far><first> <eos!> <unk!>"])
        # A Unigram file fills a gap in the ids with empty pieces.
        assert ours.get_vocab() == {token: at for token, at in theirs.get_vocab().items() if token}
        assert (type(theirs).__name__ == name) == (not on_save)
        assert not on_save or at >= len(keeping_the_class)


@pytest.mark.parametrize("config", [{}, {"add_prefix_space": False}, {"legacy": True}, {"split_special_tokens": True}])
def test_phi3_follows_its_config_and_keeps_its_class(tmp_path, config):
    folder = copied("phi3", tmp_path / "phi3", **config)
    ours, texts = Tokenizer.from_pretrained(folder), [*probes(), "<|user|>Hi", "Hi"]
    assert_same_ids(ours, auto(folder), texts)
    ours.save_pretrained(tmp_path / "saved")
    assert_same_ids(ours, again := auto(tmp_path / "saved"), texts)
    assert type(again).__name__ == "LlamaTokenizer"
    assert config or ours.encode("<|user|>Hi").ids == [32010, 18567]


def test_a_model_type_can_overrule_the_class(tmp_path):
    folder = copied("phi3", tmp_path / "phi3")
    (folder / "config.json").write_text('{"model_type": "phi3"}')
    assert_same_ids(Tokenizer.from_pretrained(folder), auto(folder), ["<|user|>Hi", " a"])


@pytest.mark.parametrize(
    ("name", "config"), [("clip", {}), ("whisper3", {}), ("whisper3", {"language": "fr", "task": "translate"})]
)
def test_a_wild_folder_loads_and_saves_without_a_warning(tmp_path, name, config):
    folder = copied(name, tmp_path / name, **config)
    assert check_load_and_save(folder, name, auto(folder))


def test_whisper_can_still_decode_speech_after_an_extension_and_a_save(tmp_path):
    ours = lexigraft.extend(
        Tokenizer.from_pretrained(WILD / "whisper3"), corpus("estonian")[:5], new_tokens=5, min_frequency=1
    )
    ours.save_pretrained(tmp_path)
    assert auto(tmp_path).get_decoder_prompt_ids(language="et") == auto(WILD / "whisper3").get_decoder_prompt_ids(
        language="et"
    )


def test_the_language_of_nllb_can_still_be_chosen_after_a_save(tmp_path):
    codes = [AddedToken(code, special=True) for code in ("eng_Latn", "fra_Latn", "est_Latn")]
    small("mistral").with_tokens(codes).save(
        configured(tmp_path / "bare", tokenizer_class="NllbTokenizer") / "tokenizer.json"
    )
    auto(tmp_path / "bare", src_lang="fra_Latn").save_pretrained(tmp_path / "nllb")
    ours = Tokenizer.from_pretrained(tmp_path / "nllb")
    assert ours.encode("a").tokens[0] == "fra_Latn"
    ours.save_pretrained(tmp_path / "saved")
    assert auto(tmp_path / "saved", src_lang="est_Latn")("a")["input_ids"][0] == ours.token_to_id("est_Latn")


def test_a_class_that_drops_a_step_is_warned_of_until_a_pipeline_is_chosen(tmp_path):
    folder = configured(tmp_path / "smol", tokenizer_class="GPT2Tokenizer")
    small("smollm2").save(folder / "tokenizer.json")
    with pytest.warns(LexigraftWarning, match=r"GPT2Tokenizer .* ByteLevel in the place of Digits \+ ByteLevel"):
        ours = Tokenizer.from_pretrained(folder)
    with pytest.warns(LexigraftWarning, match="GPT2Tokenizer would not give .*Digits"):
        ours.save_pretrained(tmp_path / "saved")
    chosen = Tokenizer.from_pretrained(folder, pipeline="file")
    assert chosen.pre_tokenizer == ours.pre_tokenizer == small("smollm2").pre_tokenizer
    chosen.save_pretrained(tmp_path / "saved")
    assert_same_ids(Tokenizer.from_pretrained(folder, pipeline="class"), auto(folder))


@pytest.mark.parametrize(
    ("source", "file", "config"),
    [
        (MISTRAL, "tokenizer.model", {"tokenizer_class": "LlamaTokenizer", "legacy": False}),
        (MISTRAL, "tokenizer.model", {"tokenizer_class": "LlamaTokenizer", "legacy": True, "add_bos_token": True}),
        (
            WILD / "mistral.model.v7",
            "tokenizer.model",
            {"tokenizer_class": "LlamaTokenizer", "add_prefix_space": False},
        ),
        (WILD / "sp_en.model", "tokenizer.model", {"tokenizer_class": "PreTrainedTokenizerFast", "legacy": False}),
        (WILD / "nai-t5.model", "spiece.model", {"tokenizer_class": "T5Tokenizer", "extra_ids": 0}),
        (WILD / "sp_en.model", "sentencepiece.bpe.model", {"tokenizer_class": "XLMRobertaTokenizer"}),
    ],
)
def test_a_lone_sentencepiece_model_follows_its_config(tmp_path, source, file, config):
    shutil.copyfile(source, configured(tmp_path, **config) / file)
    assert_same_ids(Tokenizer.from_pretrained(tmp_path), auto(tmp_path), [*probes(), "<s>Hi", "a[REF]b"])


@pytest.mark.parametrize("name", CLASSES)
def test_a_class_beside_lone_vocabulary_files_gives_our_ids_or_is_warned_of(tmp_path, name):
    cls = getattr(transformers, name)
    file = cls.vocab_files_names.get("vocab_file", "") if is_built_on_tokenizers(name) else ""
    with warnings.catch_warnings(action="ignore", category=LexigraftWarning):
        if file == "vocab.txt":
            lexigraft.export(small("bert"), tmp_path / file)
        elif file == "vocab.json":
            lexigraft.export(small("../wild/clip/tokenizer" if "CLIP" in name else "roberta"), tmp_path / file)
        elif file.endswith(".model") and getattr(cls.model, "__name__", "") == "BPE":
            lexigraft.export(small("mistral"), tmp_path / file)
        elif file.endswith(".model"):
            shutil.copyfile(WILD / "sp_en.model", tmp_path / file)
    try:
        theirs = auto(configured(tmp_path, tokenizer_class=name, tags_dict={}))
        theirs.backend_tokenizer.encode_batch(probes())
    except Exception:
        theirs = ()
    if len(theirs) < 500:  # without a file that it can read, a class makes up a tiny vocabulary
        pytest.skip("transformers cannot build this class from the shared vocabulary files")
    check_load_and_save(tmp_path, name, theirs)


def test_a_marian_folder_has_the_ids_of_its_source_language(tmp_path):
    pieces = list(lexigraft.load(WILD / "sp_en.model").get_vocab())
    tokens = [*pieces, "▁küla", "ü", "▁thes", "<pad>", ">>est<<"]
    random.Random(0).shuffle(tokens)
    (tmp_path / "vocab.json").write_text(json.dumps({token: at for at, token in enumerate(tokens)}))
    for file in ("source.spm", "target.spm"):
        shutil.copyfile(WILD / "sp_en.model", tmp_path / file)
    theirs = auto(configured(tmp_path, tokenizer_class="MarianTokenizer"))
    texts = [*(text[:500] for text in corpus("english")[::400]), ">>est<< these küla"]
    ours = Tokenizer.from_pretrained(tmp_path)
    assert [encoding.ids for encoding in ours.encode_batch(texts)] == theirs(texts)["input_ids"]
    assert ours.decode([tokens.index("▁küla")]) == "küla"
    with pytest.warns(LexigraftWarning, match="settles ties"), pytest.warns(LexigraftWarning, match="MarianTokenizer"):
        ours.save_pretrained(tmp_path / "saved")

"""The card of a changed model. It keeps the licence and the credits of the base model's card, but not its scores."""

import json
import re
from pathlib import Path
from typing import Final

import yaml

from lexigraft.plugin import read_text
from lexigraft_formats import ModelFolder

_FRONT_MATTER: Final = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_OF_THE_BASE: Final = (
    *("model-index", "model_index", "eval_results", "metrics", "co2_eq_emissions", "doi", "new_version"),
    *("base_model", "base_model_relation"),
)
_TAGS_OF_THE_BASE: Final = re.compile(r"base_model:.*|model-index|eval-results|mteb|onnx|openvino|gguf|coreml")
_BLOCK: Final = re.compile(
    r"^ *(`{3,}|~{3,}).*?(?:^ *\1[^\n]*\n|\Z)|^ *<table.*?</table>[^\n]*\n|(?:^ *\|[^\n]*\n)+|[^\n]*\n",
    re.DOTALL | re.MULTILINE,
)
"""A block of code, a table, or else a line."""
_OUR_SECTION: Final = re.compile(r"^## (Adapted|Grafted) vocabulary$", re.MULTILINE)
_RESULTS: Final = re.compile(r"\b(evaluation|results?|benchmarks?|performance|metrics|scores?|leaderboard)\b", re.I)
_CREDITS: Final = re.compile(r"licen[cs]e|citation|acknowledg|copyright", re.IGNORECASE)
_CAUTIONS: Final = re.compile(r"limitation|bias|risk|safety|ethic", re.IGNORECASE)
_METRIC: Final = re.compile(
    r"(?<![a-z])(accuracy|acc|f1|precision|recall|loss|perplexity|ppl|bleu|rouge\w*|wer|cer|auc|ndcg|mrr|spearman"
    r"|pearson|exact.match|scores?|mmlu|hellaswag|gsm8k|humaneval|mteb|glue)(?![a-z])",
    re.IGNORECASE,
)
_FIGURE: Final = re.compile(r"(?<![\w./-])\d+(\.\d+(?![\w/-]|\.\d)| ?%)")


def inherit(source: Path, target: Path) -> None:
    """Copy the base model's card, without what it says about results."""
    data = source.read_bytes()
    text = data.decode(json.detect_encoding(data), "replace").replace("\r\n", "\n").replace("\r", "\n")
    start = found.end() if (found := _FRONT_MATTER.match(text)) else 0
    target.write_text(text[:start] + _without_scores(text[start:]), encoding="utf-8")


def update(path: Path, base: ModelFolder) -> None:
    """Make the card's metadata true of the changed model, and say that it was changed. A local path is never named."""
    hub_id = _hub_id(base)
    if not path.is_file() and hub_id is None:
        return
    body = read_text(path).replace("\r\n", "\n") if path.is_file() else ""
    entries: dict[str, yaml.Node] = {}
    if found := _FRONT_MATTER.match(body):
        body, entries = body[found.end() :], _metadata(found[1])
    if earlier := entries.get("base_model"):
        for node in earlier.value if isinstance(earlier, yaml.SequenceNode) else [earlier]:
            if isinstance(name := node.value, str) and re.match(r"([/~]|\.\.?/|[A-Z]:\\).*\w", name):
                body = body.replace(name, re.split(r"[/\\]", name.rstrip("/\\"))[-1])
    entries = {key: node for key, node in entries.items() if key not in _OF_THE_BASE}
    if isinstance(tags := entries.get("tags"), yaml.SequenceNode):
        tags.value = [tag for tag in tags.value if not _TAGS_OF_THE_BASE.fullmatch(str(tag.value).lower())]
    if hub_id is not None:
        entries["base_model"] = _text(hub_id)
    if not _OUR_SECTION.search(body):
        origin = f" It is based on `{hub_id}`." if hub_id else ""
        body = (
            f"{body.rstrip()}\n\n## Grafted vocabulary\n\nThe vocabulary of this model was changed by `lexigraft "
            f"graft`, and it has not been trained or evaluated since.{origin} Whatever this card says above is about "
            "the model before that change.\n"
        ).lstrip()
    metadata = yaml.MappingNode("tag:yaml.org,2002:map", [(_text(key), node) for key, node in entries.items()])
    front = f"---\n{yaml.serialize(metadata, allow_unicode=True)}---\n" if entries else ""
    path.write_text(front + body, encoding="utf-8")


def _hub_id(base: ModelFolder) -> str | None:
    if base.is_from_hub:
        return base.name
    cached = re.search(r"/models--([\w.-]+)/snapshots/", base.path.resolve().as_posix())
    return cached[1].replace("--", "/") if cached else None


def _metadata(text: str) -> dict[str, yaml.Node]:
    """Values stay as written, so the language `no` does not become false. Of broken YAML, the licence stays."""
    try:
        root = yaml.compose(text, yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError):
        return {key: _text(value) for key, value in re.findall(r"^(license\w*): *(.+)", text, re.MULTILINE)}
    return {str(key.value): node for key, node in root.value} if isinstance(root, yaml.MappingNode) else {}


def _text(value: str) -> yaml.Node:
    return yaml.ScalarNode("tag:yaml.org,2002:str", value)


def _without_scores(body: str) -> str:
    """Leave out the sections on results, and elsewhere each table or sentence that gives a figure for a metric."""
    kept: list[str] = []
    skipped_level = 0
    for block in (found[0] for found in _BLOCK.finditer(body.rstrip() + "\n")):
        if heading := re.match(r"(#{1,6}) ", block):
            level, must_stay = len(heading[1]), _CREDITS.search(block) or _CAUTIONS.search(block)
            if not skipped_level or level <= skipped_level or must_stay:
                is_title = level == 1 and not any(map(str.strip, kept))
                is_results = _RESULTS.search(block) and not (is_title or must_stay)
                skipped_level = level if is_results or _OUR_SECTION.match(block) else 0
        if skipped_level:
            continue
        if heading or block.lstrip().startswith(("```", "~~~")) or not _is_score(block):
            kept.append(block)
        elif block.count("\n") == 1:
            sentences = [each for each in re.split(r"(?<=[.!?])\s+", block.rstrip()) if not _is_score(each)]
            kept.append(" ".join(sentences) + "\n" * bool(sentences))
    return re.sub(r"\n{3,}\Z", "\n", "".join(kept))


def _is_score(text: str) -> bool:
    return bool(_METRIC.search(text) and _FIGURE.search(text) and not _CREDITS.search(text))

"""The reference pages of commands and steps, in Markdown, made from what they declare."""

import argparse
import inspect
import re
from collections.abc import Iterable, Iterator
from typing import Any

import attrs

from lexigraft import Registry
from lexigraft_workflows.cli.command import command_for
from lexigraft_workflows.config.structuring import fields_of
from lexigraft_workflows.declarations.catalog import classes_of
from lexigraft_workflows.declarations.step import step_for


def commands_page(registry: Registry) -> str:
    """A section for each command. A titled group of options that several commands have is explained once."""
    sections: list[str] = []
    shared: dict[str, str] = {}
    for name, command in classes_of("command", registry, command_for).items():
        command().configure(parser := argparse.ArgumentParser(add_help=False))
        arguments, options, *groups = parser._action_groups
        own, links = [*arguments._group_actions, *options._group_actions], []
        for group in groups:
            title = (group.title or "").capitalize()
            table = _table("Option", map(_option, group._group_actions))
            if shared.setdefault(title, table) == table:
                links.append(f"[{title.lower()}](#{title.lower().replace(' ', '-')})")
            else:
                own += group._group_actions
        needed = [_usage(action) for action in parser._actions if action.required or not action.option_strings]
        synopsis = " ".join(["lexigraft", name, *sorted(needed, key=lambda usage: usage.startswith("-"))])
        sections += [f"### {name}", f"`{synopsis}`", _description(command), _table("Option", map(_option, own))]
        if links:
            sections.append(f"It also takes the options for {', '.join(links)}.")
    sections += [part for title, table in shared.items() for part in (f"### {title}", table)]
    return "\n\n".join(filter(None, sections))


def steps_page(registry: Registry) -> str:
    sections: list[str] = []
    for name, step in classes_of("step", registry, step_for).items():
        sections += [f"### {name}", _description(step).partition("\n\n")[0], _table("Key", _keys(step))]
    return "\n\n".join(filter(None, sections))


def _usage(action: argparse.Action) -> str:
    names = action.metavar or action.dest.upper()
    value = " ".join(names) if isinstance(names, tuple) else names + "..." * (action.nargs in ("*", "+"))
    if not action.option_strings:
        return f"[{value}]" if action.nargs in ("*", "?") else value
    return ", ".join(action.option_strings) if action.nargs == 0 else f"{action.option_strings[0]} {value}"


def _option(action: argparse.Action) -> tuple[str, str]:
    other_spellings = [f"`{flag}`" for flag in action.option_strings[1:] if action.nargs != 0]
    return ", ".join([f"`{_usage(action).strip('[]')}`", *other_spellings]), (action.help or "").replace("%%", "%")


def _keys(step: Any) -> Iterator[tuple[str, str]]:
    for field in fields_of(step):
        key, help = f"`{getattr(field, 'alias', field.name)}`", field.metadata.get("help") or ""
        if type(field.default) in (int, float, str) and "default" not in help:
            help += f" (default: {field.default})"
        yield f"**{key}**" if field.default is attrs.NOTHING else key, help


def _description(cls: type) -> str:
    return _as_markdown(inspect.cleandoc(cls.__doc__ or ""))


def _as_markdown(text: str) -> str:
    """Only what stands between backticks is markup in a docstring."""
    return re.sub(r"`[^`]*`|[<*\[\\]", lambda found: {"<": "&lt;"}.get(found[0]) or _escaped(found[0]), text)


def _escaped(text: str) -> str:
    return text if text.startswith("`") else f"\\{text}"


def _table(heading: str, rows: Iterable[tuple[str, str]]) -> str:
    lines = [f"| {name} | {_as_markdown(help).strip().replace('|', '&#124;')} |" for name, help in rows]
    return "\n".join([f"| {heading} | Meaning |", "|---|---|", *lines]) if lines else ""

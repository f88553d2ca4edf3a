"""Which class each (kind, name) stands for, as the plugins tell it."""

import importlib
from collections.abc import Collection, Iterable
from importlib.metadata import EntryPoint
from importlib.util import find_spec
from types import ModuleType
from typing import Any, Final, NamedTuple, cast

import pluggy

import lexigraft.registry.hookspecs as hookspecs
from lexigraft.base.errors import InvalidValueError, PluginError, near_matches, quoted, warn
from lexigraft.base.lazy import cached
from lexigraft.protocols.jobs import Job
from lexigraft.registry.discovery import declared_plugins

KINDS: Final = {
    "normalizer": "lexigraft_normalizers",
    "pre_tokenizer": "lexigraft_pre_tokenizers",
    "model": "lexigraft_models",
    "post_processor": "lexigraft_post_processors",
    "decoder": "lexigraft_decoders",
    "added_vocabulary": "lexigraft_added_vocabularies",
    "trainer": "lexigraft_trainers",
    "preset": "lexigraft_presets",
    "format": "lexigraft_tokenizer_formats",
    "tokenizer_class": "lexigraft_tokenizer_classes",
    "reader": "lexigraft_readers",
    "executor": "lexigraft_executors",
    "step": "lexigraft_steps",
    "command": "lexigraft_commands",
    "operation": "lexigraft_operations",
    "initializer": "lexigraft_initializers",
    "calibrator": "lexigraft_calibrators",
}
"""The hook that lists each kind."""


class Offer(NamedTuple):
    """One thing that a plugin offers. `target` is the object, or `"module:attribute"`."""

    kind: str
    name: str
    target: object
    plugin: str
    package: str


class Registry:
    """The installed plugins and any given ones. Nothing is imported before the first question.

    >>> Registry().get("normalizer", "NFC").__name__
    'NFC'
    """

    def __init__(self, plugins: Iterable[object] = (), *, installed: bool = True) -> None:
        self._given = list(plugins)
        self._installed = installed

    def __reduce__(self) -> tuple[Any, ...]:
        if self is _default:
            return default_registry, ()
        # Modules cannot be pickled, so they travel by name.
        given = [plugin.__name__ if isinstance(plugin, ModuleType) else plugin for plugin in self._given]
        return Registry, (), (given, self._installed)

    def __setstate__(self, state: tuple[list[object], bool]) -> None:
        self._given = [importlib.import_module(plugin) if isinstance(plugin, str) else plugin for plugin in state[0]]
        self._installed = state[1]

    def __repr__(self) -> str:
        return f"Registry({self._given!r}, installed={self._installed})"

    @property
    def failures(self) -> dict[str, str]:
        """The plugins that could not be loaded, each with the reason."""
        return dict(self._plugins.failures)

    def offers(self, kind: str | None = None) -> list[Offer]:
        """Everything on offer, or everything of one kind, in the order in which pluggy calls the plugins."""
        return [offer for key, offers in self._plugins.offers.items() if kind in (None, key[0]) for offer in offers]

    def names(self, kind: str) -> list[str]:
        """The names on offer for one kind, such as "normalizer", in order."""
        return sorted({offer.name for offer in self.offers(kind)})

    def get(self, kind: str, name: str) -> Any:
        """The object registered under a name. Another letter case is accepted if only one name fits."""
        offers = (
            self._built_in_offers(kind, name)
            or self._plugins.offers.get((kind, name))
            or [offer for offer in self.offers(kind) if offer.name.lower() == name.lower()]
        )
        if not offers:
            broken = "".join(
                f" (plugin {plugin} is not loaded: {why})" for plugin, why in self._plugins.failures.items()
            )
            raise InvalidValueError(
                f"unknown {kind.replace('_', '-')} {quoted(name)}; {near_matches(name, self.names(kind))}{broken}"
            )
        if len(offers) > 1:
            both = " and ".join(f"{offer.plugin} (from {offer.package})" for offer in reversed(offers))
            raise PluginError(f"the {kind} {quoted(name)} is offered by the plugins {both}; remove one of them")
        target = offers[0].target
        if not isinstance(target, str):
            return target
        module, _, attribute = target.partition(":")
        try:
            return getattr(importlib.import_module(module), attribute)
        except Exception as error:
            raise PluginError(f"plugin {offers[0].plugin} cannot load its {kind} {quoted(name)}: {error}") from error

    def offer_of(self, kind: str, cls: type) -> Offer:
        """The offer under which a class is saved."""
        for offer in self.offers(kind):
            if offer.target is cls or offer.target == f"{cls.__module__}:{cls.__qualname__}":
                return offer
        for offer in self.offers(kind):  # offered through a module that re-exports it
            if str(offer.target).endswith(f":{cls.__qualname__}") and self.get(kind, offer.name) is cls:
                return offer
        raise InvalidValueError(
            f"{cls.__qualname__} cannot be saved, because no plugin offers it as a {kind.replace('_', '-')}; "
            f"return it from a {KINDS[kind]} hook, and install that plugin or pass it to a Registry"
        )

    @property
    def hooks(self) -> pluggy.HookRelay:
        """For the hooks that answer a question and list nothing."""
        return self._plugins.manager.hook

    def _infer_type(self, kind: str, keys: Collection[str]) -> str | None:
        """The name of a component that a file describes with these keys and no `type`."""
        hook = "lexigraft_infer_type"
        if not self._only_built_ins:
            return cast(str | None, getattr(self.hooks, hook)(kind=kind, keys=keys))
        manager = pluggy.PluginManager("lexigraft")
        for plugin in self._only_built_ins:
            if hook in vars(plugin):
                vars(one_hook := ModuleType(plugin.__name__))[hook] = vars(plugin)[hook]
                manager.register(one_hook)
        return next(iter(getattr(manager.hook, hook)(kind=kind, keys=keys) if manager.get_plugins() else ()), None)

    def _built_in_offers(self, kind: str, name: str) -> list[Offer]:
        hook = KINDS.get(kind)
        listings = {plugin.__name__: vars(plugin)[hook]() for plugin in self._only_built_ins if hook in vars(plugin)}
        return [Offer(kind, name, each[name], plugin, "lexigraft") for plugin, each in listings.items() if name in each]

    @cached
    def _only_built_ins(self) -> list[ModuleType]:
        """Our own plugins that offer components, if no plugin of anyone else's is installed or given.

        Ours need no checks, wrap no hook and never share a name. So a tokenizer can be loaded without the time that it
        takes to import and register them all.
        """
        if self._given or not self._installed or any(package != "lexigraft" for _, package in self._declared.values()):
            return []
        modules = sorted(module for module, (entry, _) in self._declared.items() if entry.name.endswith("-components"))
        try:
            return [importlib.import_module(module) for module in modules]
        except Exception:
            return []  # `_plugins` tells of it

    @cached
    def _declared(self) -> dict[str, tuple[EntryPoint, str]]:
        return declared_plugins() if self._installed or self._given else {}

    @cached
    def _plugins(self) -> "_Plugins":
        plugins = _Plugins()
        declared = self._declared
        for name, (entry, package) in sorted(declared.items()) if self._installed else ():
            try:
                plugin = entry.load()
                if not any(plugin is given for given in self._given):
                    plugins.register(plugin, name, package)
            except Exception as error:
                plugins.failures[name] = f"{type(error).__name__}: {error}"
        for plugin in self._given:
            name = getattr(plugin, "__name__", type(plugin).__name__)
            plugins.register(plugin, name, declared[name][1] if name in declared else name.partition(".")[0])
        plugins.gather()
        for name, why in plugins.failures.items():
            warn(f"plugin {name} is not loaded: {why}")
        return plugins


def _hooks_of(plugin: object) -> object:
    """A module without all else that it has. pluggy would look at each name in `dir`, and so import the lazy ones."""
    if not isinstance(plugin, ModuleType):
        return plugin
    hooks = ModuleType(plugin.__name__)
    vars(hooks).update(item for item in vars(plugin).items() if hasattr(item[1], "lexigraft_impl"))
    return hooks


class _Plugins:
    """A pluggy manager, and what its plugins offer, in the order in which pluggy calls them."""

    def __init__(self) -> None:
        self.manager = pluggy.PluginManager("lexigraft")
        self.manager.add_hookspecs(hookspecs)
        self.offers: dict[tuple[str, str], list[Offer]] = {}
        self.failures: dict[str, str] = {}
        self._own_offers: dict[pluggy.HookImpl, list[Offer]] = {}
        self._origins: dict[int, tuple[str, str]] = {}

    def register(self, plugin: object, name: str, package: str) -> None:
        """Take all of a plugin's offers, or raise and take none."""
        version = getattr(plugin, "LEXIGRAFT_HOOK_API", 1)
        if version != hookspecs.HOOK_API:
            raise PluginError(
                f"{name} is written for hook API {version}, and this lexigraft has hook API {hookspecs.HOOK_API}; "
                f"install versions of {package} and lexigraft that agree"
            )
        if missing := [other for other in getattr(plugin, "LEXIGRAFT_REQUIRES", ()) if not find_spec(other)]:
            raise PluginError(f"{name} needs the plugin {missing[0]}, which is not installed")
        plugin = _hooks_of(plugin)
        try:
            self.manager.register(plugin)
            self.manager.check_pending()
            # Each plugin is asked alone, so that one that fails takes no other with it.
            for kind, hook in KINDS.items():
                for one in self._implementations(hook, wrappers=False):
                    listing: Any = one.function() if one.plugin is plugin else None
                    if listing is not None:
                        self._own_offers[one] = [
                            Offer(kind, key, target, name, package) for key, target in dict(listing).items()
                        ]
        except BaseException:
            if self.manager.is_registered(plugin):
                self.manager.unregister(plugin)
            raise
        self._origins[id(plugin)] = name, package

    def gather(self) -> None:
        """List what is on offer once every wrapper has had its say. What a wrapper changes counts as its offer."""
        for kind, hook in KINDS.items():
            offers = [o for one in self._implementations(hook, wrappers=False) for o in self._own_offers.get(one, ())]
            if wrappers := self._implementations(hook, wrappers=True):
                by = self._origins[id(wrappers[0].plugin)]
                try:
                    entries = [entry for listing in getattr(self.manager.hook, hook)() for entry in listing.items()]
                except Exception as error:
                    self.failures[by[0]] = f"its wrapper of {hook} failed: {type(error).__name__}: {error}"
                else:
                    offers = [next((o for o in offers if o[1:3] == e), Offer(kind, e[0], e[1], *by)) for e in entries]
            for offer in offers:
                self.offers.setdefault((kind, offer.name), []).append(offer)

    def _implementations(self, hook: str, wrappers: bool) -> list[pluggy.HookImpl]:
        implementations = reversed(getattr(self.manager.hook, hook).get_hookimpls())
        return [one for one in implementations if bool(one.wrapper or one.hookwrapper) == wrappers]


def _rebuild(given: list[object], installed: bool) -> Registry:
    """Older pickles call this."""
    registry = Registry()
    registry.__setstate__((given, installed))
    return registry


_default = Registry()


def default_registry() -> Registry:
    """The registry of the installed plugins, which is used wherever no other is passed."""
    return _default


Job._default_registry = default_registry

"""The command that lists what the installed plugins offer."""

from argparse import ArgumentParser, Namespace

from lexigraft import PluginError, default_registry
from lexigraft_workflows.cli.streams import complain


class PluginsCommand:
    """List the installed plugins and what each offers.

    Everything on offer is loaded, so that a broken plugin shows. The exit code is then 1.
    """

    def configure(self, parser: ArgumentParser) -> None:
        kinds = sorted({offer.kind for offer in default_registry().offers()})
        parser.add_argument("--kind", choices=kinds, metavar="KIND", help=f"only one of: {', '.join(kinds)}")
        parser.add_argument("--json", action="store_true", help="print JSON")

    def run(self, args: Namespace) -> int:
        import json
        import textwrap

        registry = default_registry()
        offers = registry.offers(args.kind)
        broken = {}
        for offer in offers:
            try:
                registry.get(offer.kind, offer.name)
            except PluginError as error:
                broken[str(error)] = offer.plugin
        plugins: dict[tuple[str, str], dict[str, list[str]]] = {}
        for offer in offers:
            plugins.setdefault((offer.plugin, offer.package), {}).setdefault(offer.kind, []).append(offer.name)
        if args.json:
            listing = [
                {"plugin": name, "package": package, "offers": kinds} for (name, package), kinds in plugins.items()
            ]
            failures = [{"plugin": name, "cause": cause} for name, cause in registry.failures.items()]
            failures += [{"plugin": name, "cause": cause} for cause, name in broken.items()]
            print(json.dumps({"plugins": listing, "failures": failures}, indent=2))
        else:
            for (name, package), kinds in plugins.items():
                print(f"{name} (from {package})")
                for kind, names in kinds.items():
                    print(
                        textwrap.fill(", ".join(names), 100, initial_indent=f"  {kind:16}", subsequent_indent=" " * 18)
                    )
        for cause in broken:
            complain("error", cause)
        return 1 if broken or registry.failures else 0

"""The command line, made from the settings. It imports nothing heavy, so help is instant."""

import argparse
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NoReturn, get_args, get_origin

from boldsift import __version__
from boldsift.errors import UsageError
from boldsift.setting_types import Flag
from boldsift.settings import Settings

DESCRIPTION = (
    "From raw fMRI scans, preprocessed BOLD or parcel time series to group statistics and "
    "predictions that cannot leak test data."
)
FOLDERS = {"bids_dir": "The study.", "output_dir": "Where results go."}
LEVELS = ("participant", "group")
CONFIG_HELP = "TOML file of settings."
GROUP_TITLES = {
    "general": "general options",
    "participant": "participant level",
    "group": "group level",
    "either": "either level",
}


@dataclass(frozen=True)
class Option:
    """A setting as the command line shows it."""

    name: str
    flag: Flag
    annotation: Any
    default: Any

    @property
    def spelling(self) -> str:
        """The option as it is typed."""
        return f"--{self.name.replace('_', '-')}"

    @property
    def is_list(self) -> bool:
        """Whether it takes several values."""
        return get_origin(self.annotation) in (tuple, dict)

    @property
    def choices(self) -> tuple[str, ...]:
        """Its allowed values, if they are few."""
        is_literal = get_origin(self.annotation) is Literal
        return get_args(self.annotation) if is_literal else self.flag.choices

    @property
    def help(self) -> str:
        """Its description, with the choices and the default."""
        text = self.flag.help + (f" One of: {', '.join(self.choices)}." if self.choices else "")
        if not self.default or "default" in text:
            return text
        return f"{text} Default: {' '.join(self.default) if self.is_list else self.default}."


def options() -> Iterator[Option]:
    """Every setting that has a flag."""
    for name, field in Settings.model_fields.items():
        for flag in field.metadata:
            if isinstance(flag, Flag):
                yield Option(name, flag, field.annotation, field.default)


class Parser(argparse.ArgumentParser):
    """Ends on wrong usage with the exit code of the BIDS execution draft."""

    def error(self, message: str) -> NoReturn:
        """Name the mistake, without the page of usage."""
        self.exit(UsageError.exit_code, f"{self.prog}: error: {message}. See {self.prog} --help.\n")


class _PrintSpec(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from bidsapp.boutiques import descriptor

        print(json.dumps(descriptor(), indent=2))
        parser.exit()


def full_path(text: str) -> Path:
    """Read a path that stays valid when workers change their folder."""
    return Path(text).expanduser().resolve()


def build_parser() -> Parser:
    """Make the parser. Options that are not typed stay out of its result."""
    parser = Parser(
        prog="boldsift",
        usage="%(prog)s BIDS_DIR OUTPUT_DIR {participant,group} [options]",
        description=DESCRIPTION,
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    for name, text in FOLDERS.items():
        parser.add_argument(name, metavar=name.upper(), type=full_path, help=text)
    parser.add_argument("level", choices=LEVELS, help="The level of analysis.")
    groups = {name: parser.add_argument_group(title) for name, title in GROUP_TITLES.items()}
    general = groups["general"]
    general.add_argument("--version", action="version", version=f"boldsift {__version__}")
    general.add_argument(
        "--bids-exec-spec", action=_PrintSpec, nargs=0, help="Print the Boutiques descriptor."
    )
    general.add_argument("--config-file", metavar="FILE", type=full_path, help=CONFIG_HELP)
    for option in options():
        details: dict[str, Any] = {"metavar": option.flag.metavar or "NAME"}
        if option.annotation is bool:
            details = {"action": "store_true"}
        elif option.is_list:
            details |= {"action": "extend", "nargs": "+"}
        groups[option.flag.group].add_argument(
            option.spelling, *option.flag.aliases, help=option.help, **details
        )
    return parser

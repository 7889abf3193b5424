"""Write ``options.md`` from the settings."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from bidsapp.parser import GROUP_TITLES, options
from boldsift.setting_types import Options
from boldsift.settings import Settings

PAGE = Path(__file__).with_name("options.md")
_INTRODUCTION = """\
<!-- Made from boldsift/settings.py by docs/write_options.py. -->
# Options

```text
boldsift BIDS_DIR OUTPUT_DIR {participant,group} [options]
```

`--config-file FILE` reads settings from TOML. It takes every flag, with `_` for `-`, and the tables
of rarer settings below. Flags beat the config file, which beats the recipe. Each run writes the
settings that it used as such a file. A relative path in it starts from the current folder.

```toml
features = ["connectivity", "graph", "glm"]
smoothing = 8

[contrast]
places = "house + scene - 2*face"

[graph]
thresholds = [0.1, 0.15, 0.2]

[parameters.overlap]  # the arguments of a selector or learner
measure = "length"
```

A default that the input cannot support is skipped and named. Only what you ask for is refused.
`--version` prints the version, and `--bids-exec-spec` a Boutiques descriptor.
"""


def _choices(annotation: Any) -> tuple[str, ...]:
    if get_origin(annotation) is Literal:
        return get_args(annotation)
    return tuple(choice for part in get_args(annotation) for choice in _choices(part))


def _lines() -> Iterator[str]:
    yield _INTRODUCTION
    for group, title in GROUP_TITLES.items():
        yield f"## {title.capitalize()}\n\n| option | meaning |\n|---|---|"
        for option in (option for option in options() if option.flag.group == group):
            value = "" if option.annotation is bool else f" {option.flag.metavar or 'NAME'}"
            names = [f"{option.spelling}{value}{'...' * option.is_list}", *option.flag.aliases]
            meaning = option.help.replace("*", r"\*")
            yield f"| {', '.join(f'`{name}`' for name in names)} | {meaning} |"
        yield ""
    for name, table in Settings():
        if isinstance(table, Options):
            yield f"## `[{name}]`\n\n| setting | default | meaning |\n|---|---|---|"
            for key, field in type(table).model_fields.items():
                default = "" if field.default is None else f"`{json.dumps(field.default)}`"
                choices = ", ".join(_choices(field.annotation))
                meaning = f"{field.description}{f' From: {choices}.' * bool(choices)}"
                meaning = meaning.replace("|", r"\|")
                yield f"| `{key}` | {default} | {meaning} |"
            yield ""


def options_page() -> str:
    """The page's Markdown."""
    return "\n".join(_lines())


if __name__ == "__main__":
    PAGE.write_text(options_page(), "utf-8")

"""Fill TemplateFlow's cache with the files that boldsift reads for TEMPLATES and ATLASES."""

import os
import sys

from boldsift.dataset.atlases import load_atlas
from boldsift.dataset.templates import load_template
from boldsift.errors import BoldsiftError


def main() -> None:
    """Load each one, so that a wrong name or a damaged file stops the build."""
    for variable, load in (("TEMPLATES", load_template), ("ATLASES", load_atlas)):
        for name in os.environ.get(variable, "").replace(",", " ").split():
            try:
                load(name)
            except BoldsiftError as error:
                sys.exit(f"{variable}: {error}")


if __name__ == "__main__":
    main()

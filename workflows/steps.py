"""A step is one call of a stage. Steps among its arguments stand for their values."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal

from boldsift.settings import Settings


@dataclass(frozen=True)
class Workspace:
    """Where and with what a command's steps run."""

    settings: Settings
    output_dir: Path
    work_dir: Path
    code_digest: str


@dataclass(frozen=True, eq=False, repr=False)
class Step:
    """A stage of :mod:`boldsift.stages`, named as ``module:function``, and its arguments."""

    owner: str
    """``sub-01`` or ``group-NAME``."""
    subject: str
    stage: str
    arguments: dict[str, Any]
    memory_gb: float = 0.5
    cost: float = 1.0
    """Roughly its seconds of CPU, by which threads are shared among steps."""
    needs: Literal["all", "any", "none"] = "all"
    """Which earlier steps must have succeeded. With ``none`` it is told how each one ended."""
    scratch_is_needed: bool = True
    """Whether later steps cannot do without its large files."""

    @property
    def name(self) -> str:
        """A name that is unique in the study."""
        return f"{self.subject}_{self.stage.partition(':')[2]}"

    @property
    def title(self) -> str:
        """A name for messages."""
        return f"{self.subject}: {self.stage.partition(':')[2].replace('_', ' ')}"

    def load(self) -> Callable[..., Any]:
        """Import the stage."""
        return resolve_name(f"boldsift.stages.{self.stage}")

    @property
    def earlier(self) -> list["Step"]:
        """The steps among the arguments."""
        found = []
        for value in self.arguments.values():
            items = value if isinstance(value, tuple) else (value,)
            found += [item for item in items if isinstance(item, Step)]
        return list(dict.fromkeys(found))


@dataclass(frozen=True)
class Result:
    """How a step ended. The outcome itself stays on disk."""

    owner: str
    title: str
    status: Literal["done", "left out", "skipped", "failed"]
    message: str = ""
    exit_code: int = 0
    receipt: Path | None = None
    """Named by a digest of all that went into the step."""


@dataclass(repr=False)
class Results:
    """The results of a node and of all before it, by step name. Nipype does not look inside."""

    by_name: dict[str, Result] = field(default_factory=dict)

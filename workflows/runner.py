"""Running one step, or finding that it has run. A failure is a result, and stops nothing else."""

import fcntl
import logging
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from boldsift.dataset.digests import stamp
from boldsift.dataset.files import PARTIAL_PREFIX, record_writes, write_text, writing_to
from boldsift.errors import BoldsiftError, LeftOutError
from boldsift.reports.sections import Finished, Outcome
from boldsift.stages.context import Context
from workflows import receipts
from workflows.steps import Result, Step, Workspace

logger = logging.getLogger(__name__)


@contextmanager
def _locked(folder: Path, mode: int) -> Iterator[bool]:
    """Lock a folder against other commands, and tell whether that worked."""
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        file = (folder / "lock").open("a+")
    with file:
        is_held = False
        # Some cluster file systems have no locks. Writes are atomic without them.
        with suppress(OSError):
            fcntl.flock(file, mode)
            is_held = True
        yield is_held


class Runner:
    """Runs steps whose earlier steps are all in ``results``."""

    def __init__(self, workspace: Workspace, results: dict[str, Result]) -> None:
        self.workspace, self.results = workspace, results

    def run(self, step: Step) -> None:
        """Add the step's result to ``results``."""
        done = [self.results[earlier.name].status == "done" for earlier in step.earlier]
        if not {"all": all(done), "any": any(done), "none": True}[step.needs]:
            self.results[step.name] = Result(step.owner, step.title, "skipped")
            return
        try:
            with _locked(self.workspace.work_dir / step.owner, fcntl.LOCK_SH):
                result = self._find_or_execute(step)
            if step.needs == "none":
                self._tidy(step.owner)
        except BoldsiftError as error:
            logger.debug("%s failed", step.title, exc_info=True)
            result = Result(step.owner, step.title, "failed", str(error), error.exit_code)
        except Exception as error:
            result = Result(step.owner, step.title, "failed", self._crash_message(step, error), 1)
        self.results[step.name] = result

    def _find_or_execute(self, step: Step, with_scratch: bool = False) -> Result:
        work_dir, settings = self.workspace.work_dir, self.workspace.settings
        folder = work_dir / step.owner / step.name
        with _locked(folder, fcntl.LOCK_EX):
            memo = folder / "digests.pickle"
            known = receipts.load(memo) if memo.exists() else {}
            digest = receipts.InputDigester(dict(known))
            arguments = self._arguments(step, self._identity)
            key = digest([self.workspace.code_digest, str(self.workspace.output_dir), arguments])
            for path in folder.glob(f"{key}-*.pickle"):
                receipt = receipts.load(path)
                read = {name: digest(getattr(settings, name)) for name in receipt.settings}
                if read == receipt.settings and all(
                    not with_scratch and receipts.is_large_scratch(file, work_dir, then[0])
                    for file, then in receipt.missing().items()
                ):
                    break
            else:
                written, outcome, left_out = self._execute(step, folder)
                read = {name: digest(getattr(settings, name)) for name in receipts.settings_read}
                stamps = {file: then for file in written if (then := stamp(file))}
                receipt = receipts.Receipt(read, stamps, left_out)
                path = folder / f"{key}-{digest(read)}.pickle"
                receipts.save(path, receipt, outcome)
            if digest.known != known:
                receipts.save(memo, digest.known)
        if receipt.left_out is not None:
            return Result(step.owner, step.title, "left out", receipt.left_out)
        return Result(step.owner, step.title, "done", receipt=path)

    def _execute(self, step: Step, folder: Path) -> tuple[list[Path], Outcome, str | None]:
        if step.needs != "none":
            self._restore_scratch(step)
        stage = step.load()
        arguments = self._arguments(step, self._finished if step.needs == "none" else self._value)
        given = self.workspace.settings
        settings = receipts.WatchedSettings.model_construct(given.model_fields_set, **vars(given))
        receipts.settings_read.clear()
        logger.debug("%s: started", step.title)
        with record_writes() as written:
            try:
                outcome = stage(Context(settings, self.workspace.output_dir, folder), **arguments)
            except LeftOutError as error:
                return written, Outcome(), str(error)
        for notice in (notice for section in outcome.sections for notice in section.notices):
            logger.warning(notice, extra={"subject": step.subject})
        return written, outcome, None

    def _restore_scratch(self, step: Step) -> None:
        """Repeat earlier steps whose large files went after an earlier command."""
        for earlier in step.earlier:
            if earlier.scratch_is_needed and self.results[earlier.name].status == "done":
                self._restore_scratch(earlier)
                self._find_or_execute(earlier, with_scratch=True)

    def _arguments(self, step: Step, stand_in: Callable[[Step], Any]) -> dict[str, Any]:
        def replaced(value: Any) -> Any:
            if isinstance(value, Step):
                return stand_in(value)
            if not (isinstance(value, tuple) and any(isinstance(item, Step) for item in value)):
                return value
            return tuple(
                stand_in(item)
                for item in value
                if step.needs == "none" or self.results[item.name].status == "done"
            )

        return {name: replaced(value) for name, value in step.arguments.items()}

    def _identity(self, step: Step) -> str:
        result = self.results[step.name]
        return f"{step.name} {result.receipt or result.message}"

    def _value(self, step: Step) -> Any:
        receipt = self.results[step.name].receipt
        return receipts.load_outcome(receipt).value if receipt else None

    def _finished(self, step: Step) -> Finished:
        result = self.results[step.name]
        if result.receipt is None:
            return Finished(step.stage, step.subject, None, result.message)
        written = tuple(receipts.load(result.receipt).written)
        return Finished(
            step.stage, step.subject, receipts.load_outcome(result.receipt), "", written
        )

    def _tidy(self, owner: str) -> None:
        """Delete large scratch files and what killed commands left, unless others are at work."""
        work_dir, output_dir = self.workspace.work_dir, self.workspace.output_dir
        has_failed = any(r.owner == owner and r.status == "failed" for r in self.results.values())
        with _locked(work_dir / owner, fcntl.LOCK_EX | fcntl.LOCK_NB) as is_alone:
            if not is_alone:
                return
            outputs = output_dir / owner if owner.startswith("sub-") else output_dir
            for path in (*(work_dir / owner).rglob("*.*"), *outputs.rglob(f"{PARTIAL_PREFIX}*")):
                is_large = receipts.is_large_scratch(path, work_dir, path.stat().st_size)
                if path.name.startswith(PARTIAL_PREFIX) or (is_large and not has_failed):
                    path.unlink()

    def _crash_message(self, step: Step, error: Exception) -> str:
        logger.debug("%s failed", step.title, exc_info=True)
        if isinstance(error, MemoryError):
            return "There was not enough memory. Give the job more, or lower --nprocs."
        path = self.workspace.work_dir / f"crash-{step.name}.txt"
        with suppress(BoldsiftError):
            write_text(path, traceback.format_exc())
        return f"Unexpected {type(error).__name__}: {error}. Please report it, with {path}."

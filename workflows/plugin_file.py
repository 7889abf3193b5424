"""The YAML file of ``--use-plugin``."""

from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from boldsift.dataset.files import read_text
from boldsift.errors import UsageError


class PluginArguments(BaseModel):
    """The arguments that boldsift reads. Any others go to Nipype's plugin as they are."""

    model_config = ConfigDict(extra="allow")

    sbatch_args: str = ""
    qsub_args: str = ""
    parallel_environment: str = Field("smp", pattern=r"^[\w.*-]+$")
    memory_resource: str = Field("mem_free", pattern=r"^\w+$")
    poll_sleep_duration: float | None = Field(None, gt=0)
    # A shared file system can show a job's files well after the job has ended.
    job_finished_timeout: float = Field(60, gt=0)
    max_jobs: int | None = Field(None, ge=1)
    n_procs: int | None = Field(None, ge=1)
    memory_gb: float | None = Field(None, gt=0)


class PluginChoice(BaseModel):
    """A plugin and its arguments, spelled as for fMRIPrep."""

    model_config = ConfigDict(extra="forbid")

    plugin: Literal["SLURM", "SGE", "MultiProc", "Linear"]
    plugin_args: PluginArguments = PluginArguments.model_validate({})

    @field_validator("plugin", mode="before")
    @classmethod
    def _refuse_graph_plugins(cls, name: Any) -> Any:
        if str(name).endswith(("Graph", "DAGMan")):
            raise ValueError(
                f"{name} returns before its jobs have run, and boldsift needs their results. Use "
                "SLURM or SGE, and submit boldsift itself as a job"
            )
        return name

    @field_validator("plugin_args", mode="before")
    @classmethod
    def _allow_empty(cls, arguments: Any) -> Any:
        return {} if arguments is None else arguments


def read_plugin_file(path: Path) -> PluginChoice:
    """Read the file, or say what is wrong with it."""
    try:
        content = yaml.safe_load(read_text(path))
    except yaml.YAMLError as error:
        raise UsageError(f"{path} is not valid YAML: {' '.join(str(error).split())}.") from error
    if not isinstance(content, dict):
        raise UsageError(f"{path} must name a plugin, in a line such as 'plugin: SLURM'.")
    try:
        return PluginChoice.model_validate(content)
    except ValidationError as error:
        complaints = (
            f"{'.'.join(map(str, item['loc']))} in {path}: "
            f"{item['msg'].removeprefix('Value error, ')}."
            for item in error.errors()
        )
        raise UsageError("\n".join(complaints)) from error

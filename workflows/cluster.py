"""Running the graph on one of Nipype's own plugins, as ``--use-plugin`` asks."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from nipype.pipeline.engine import Node, Workflow

from workflows.resources import Resources


def run_with_plugin(
    workflow: Workflow,
    nodes: list[Node],
    plugin_file: Path,
    resources: Resources,
    on_status: Callable[[Node | None, str], None],
) -> Any:
    """Run ``workflow`` on the plugin that a YAML file names, and return the executed graph."""
    import yaml

    chosen = yaml.safe_load(plugin_file.read_text())
    arguments = {"status_callback": on_status, **chosen.get("plugin_args", {})}
    return workflow.run(chosen["plugin"], arguments)

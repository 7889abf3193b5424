"""Running a graph, here or through one of Nipype's own plugins."""

import logging
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from nipype.pipeline.engine import Node, Workflow

from boldsift.dataset.files import atomic_path, writing_to
from workflows.local_plugin import LocalPlugin
from workflows.resources import Resources
from workflows.steps import Result, Workspace

StatusCallback = Callable[[Node | None, str], None]


def nodes_of(workflow: Workflow) -> list[Node]:
    """Every node, also those of nested workflows."""
    return list(workflow._get_all_nodes())


def write_graph(workflow: Workflow, path: Path) -> None:
    """Save the graph in Graphviz's language; drawing it takes ``dot``, but writing it does not."""
    with atomic_path(path) as partial:
        workflow.write_hierarchical_dotfile(str(partial), colored=False)


def run_workflow(
    workflow: Workflow, workspace: Workspace, resources: Resources, on_status: StatusCallback
) -> dict[str, Result]:
    """Run every node, and return the result of every step by its name."""
    for name in ("workflow", "interface", "utils"):
        logging.getLogger(f"nipype.{name}").setLevel(logging.ERROR)
    workflow.config["execution"] = {"create_report": False, "remove_unnecessary_outputs": False}
    # Receipts do the caching. Nipype's own files stay apart from those of other commands.
    with writing_to(workspace.work_dir):
        workspace.work_dir.mkdir(parents=True, exist_ok=True)
        folder = tempfile.TemporaryDirectory(prefix="graph-", dir=workspace.work_dir)
    with folder:
        workflow.base_dir = folder.name
        graph: Any
        if plugin_file := workspace.settings.use_plugin:
            from workflows.cluster import run_with_plugin

            graph = run_with_plugin(workflow, nodes_of(workflow), plugin_file, resources, on_status)
        else:
            graph = workflow.run(LocalPlugin(resources, {"status_callback": on_status}))
        results: dict[str, Result] = {}
        for node in graph:
            if not graph.out_degree(node):
                results |= node.result.outputs.results.by_name
    return results

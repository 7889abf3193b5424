"""The one Nipype interface, and the graph that a list of steps implies."""

import gc
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from nipype.interfaces.base import (
    BaseInterfaceInputSpec,
    DynamicTraitedSpec,
    SimpleInterface,
    TraitedSpec,
    traits,
)
from nipype.interfaces.io import add_traits
from nipype.pipeline.engine import Node, Workflow

from boldsift.parallel import limit_threads
from workflows.runner import Runner
from workflows.steps import Result, Results, Step, Workspace


@dataclass(frozen=True, repr=False)
class Job:
    """The steps of one node, in order."""

    workspace: Workspace
    steps: tuple[Step, ...]

    def __deepcopy__(self, memo: dict[int, Any]) -> "Job":
        return self


class _Inputs(DynamicTraitedSpec, BaseInterfaceInputSpec):
    job = traits.Any(mandatory=True, desc="the steps to run")
    num_threads = traits.Int(1, usedefault=True, desc="the threads that they may use")


class _Outputs(TraitedSpec):
    results = traits.Any(desc="how these steps and all earlier ones ended")


class RunSteps(SimpleInterface):
    """Runs a job. Its inputs ``after0``, ``after1``... take the results of earlier nodes."""

    input_spec = _Inputs
    output_spec = _Outputs

    def __init__(self, n_earlier: int = 0, **inputs: Any) -> None:
        super().__init__(**inputs)
        self._ports = [f"after{index}" for index in range(n_earlier)]
        add_traits(self.inputs, self._ports)

    def _run_interface(self, runtime: Any) -> Any:
        limit_threads(self.inputs.num_threads)
        results: dict[str, Result] = {}
        for port in self._ports:
            results |= getattr(self.inputs, port).by_name
        runner = Runner(self.inputs.job.workspace, results)
        for step in self.inputs.job.steps:
            runner.run(step)
        gc.collect(1)  # The command collects rarely, and a cycle may hold a whole run.
        self._results["results"] = Results(results)
        return runtime


def _identifier(name: str) -> str:
    """Spell a name as Nipype allows, keeping different names different."""
    return re.sub(r"[^A-Za-z0-9_]", lambda m: "_" if m[0] == "-" else f"X{ord(m[0]):x}", name)


def _node(workspace: Workspace, steps: Sequence[Step], n_earlier: int = 0) -> Node:
    return Node(
        RunSteps(n_earlier, job=Job(workspace, tuple(steps))),
        name=_identifier(steps[0].name),
        mem_gb=max(step.memory_gb for step in steps),
    )


def connected_workflow(name: str, workspace: Workspace, steps: Sequence[Step]) -> Workflow:
    """Make a node of each step, with an edge from every step among its arguments."""
    nodes = {step: _node(workspace, [step], len(step.earlier)) for step in steps}
    workflow = Workflow(_identifier(name))
    workflow.add_nodes(list(nodes.values()))
    workflow.connect(
        [
            (nodes[earlier], nodes[step], [("results", f"after{index}")])
            for step in steps
            for index, earlier in enumerate(step.earlier)
        ]
    )
    return workflow


def batch_node(workspace: Workspace, steps: Sequence[Step]) -> Node:
    """Make one node of steps that are each quicker than a node's own bookkeeping."""
    return _node(workspace, steps)

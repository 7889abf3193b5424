"""The ``graph`` feature."""

import numpy as np
import pandas as pd

from boldsift.errors import UsageError
from boldsift.networks.summary import Sweep, sweep_thresholds
from boldsift.reports.resting import node_figure, sweep_figure
from boldsift.reports.sections import Section, Table
from boldsift.stages.rest_features.inputs import RestingRun
from boldsift.stages.rest_features.parcels import Parcels

_USES = tuple(
    f"graph.{name}"
    for name in ("threshold_by", "thresholds", "weighted", "regions", "random_graphs")
)


def write_graph(rest: RestingRun) -> Section:
    """Write the metrics of each atlas's thresholded correlations."""
    options = rest.settings.graph
    section = Section("Graph metrics")
    _check_names(options.regions, rest.parcels)
    for parcels in rest.parcels:
        chosen = _chosen(options.regions, parcels)
        nodes = np.flatnonzero(chosen & parcels.present)
        if len(nodes) < 3:
            section.notices.append(
                f"Atlas {parcels.name} has no graph: {len(nodes)} of its nodes have a signal."
            )
            continue
        sweep = sweep_thresholds(
            parcels.correlation[np.ix_(nodes, nodes)],
            options.thresholds,
            options.threshold_by,
            options.weighted,
            options.random_graphs,
            rest.settings.random_seed,
        )
        _report(rest, parcels, chosen, sweep, section)
        if options.graphml:
            _export(rest, parcels, nodes, sweep)
    section.methods = (
        f"{'Weighted' if options.weighted else 'Binary'} graphs kept the positive correlations at "
        f"a threshold by {options.threshold_by} of {', '.join(map(str, options.thresholds))}"
        + (", and each metric was integrated over these." if len(options.thresholds) > 1 else ".")
    )
    return section


def _networks(parcels: Parcels) -> tuple[str, ...]:
    return (parcels.atlas and parcels.atlas.networks) or parcels.regions


def _check_names(wanted: tuple[str, ...], atlases: list[Parcels]) -> None:
    known = dict.fromkeys(name for p in atlases for name in (*_networks(p), *p.regions))
    if unknown := [name for name in wanted if name not in known]:
        raise UsageError(
            f"[graph] regions names {unknown[0]!r}, which is no region or network of the atlas. "
            f"Use names such as: {', '.join(list(known)[:8])}."
        )


def _chosen(wanted: tuple[str, ...], parcels: Parcels) -> np.ndarray:
    if not wanted:
        return np.ones(len(parcels.regions), bool)
    return np.isin(parcels.regions, wanted) | np.isin(_networks(parcels), wanted)


def _report(
    rest: RestingRun, parcels: Parcels, chosen: np.ndarray, sweep: Sweep, section: Section
) -> None:
    options, name = rest.settings.graph, parcels.name
    values = np.full((chosen.sum(), sweep.nodes.shape[1]), np.nan)
    values[parcels.present[chosen]] = sweep.nodes.to_numpy(float)
    metrics = dict(zip(sweep.nodes.columns, values.T, strict=True))
    network = {**sweep.network, "mean_connectivity": parcels.mean_connectivity}
    is_area = len(options.thresholds) > 1
    facts = {"AreaUnderCurve": is_area, "RandomSeed": rest.settings.random_seed}
    metadata = rest.metadata(parcels.metadata(chosen), facts)
    whole = {key: value for key, value in metadata.items() if key != "Coordinates"}

    def write(stat: str, table: pd.DataFrame, described: dict, analysed: bool = True) -> None:
        rest.writer.table(
            "graph",
            table,
            "metrics",
            entities={"atlas": name, "stat": stat},
            uses=rest.parcel_uses + _USES,
            metadata=described,
            analysed=analysed,
        )

    write("graph", pd.DataFrame({"Node": np.array(parcels.regions)[chosen], **metrics}), metadata)
    write("network", pd.DataFrame([{"Node": "network", **network}]), whole)
    kind = "areas under the curve" if is_area else "metrics"
    summary = pd.DataFrame({"metric": list(network), "value": list(network.values())})
    section.content += [
        node_figure(f"nodes-{name}", f"Atlas {name}: {kind} of each node.", metrics),
        Table(f"network-{name}", f"Atlas {name}: {kind} of the whole network.", summary),
    ]
    if is_area:
        curves = pd.DataFrame([graph.network for graph in sweep.graphs])
        curves.insert(0, "threshold", options.thresholds)
        write("curves", curves, whole, analysed=False)
        caption = f"Atlas {name}: the network's metrics at each threshold."
        section.content.append(
            sweep_figure(f"curves-{name}", caption, curves, options.threshold_by)
        )


def _export(rest: RestingRun, parcels: Parcels, nodes: np.ndarray, sweep: Sweep) -> None:
    from boldsift.networks.graphml import write_graphml

    options = rest.settings.graph
    for threshold, graph in zip(options.thresholds, sweep.graphs, strict=True):
        table = graph.nodes.assign(community=graph.communities + 1)
        if parcels.atlas is not None:
            table[["x", "y", "z"]] = parcels.atlas.coordinates[nodes]
        label = f"{options.threshold_by}{threshold:g}".replace(".", "p").replace("-", "m")
        entities = {"atlas": parcels.name, "threshold": label}
        write_graphml(
            rest.writer.path(entities, "network.graphml", rest.parcel_uses + _USES),
            graph.adjacency,
            table.set_axis([parcels.regions[node] for node in nodes]),
        )

"""Charts of a cross-validation: ROC, confusion, the permutation null, and score against size."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from boldsift.reports.canvas import as_svg, new_figure
from boldsift.reports.sections import Figure
from boldsift.validation.evaluation import HeldOut
from boldsift.validation.scores import fold_rows, metric_names, predicted

if TYPE_CHECKING:
    from matplotlib.axes import Axes

METRIC_LABELS = {"auc": "AUC", "balanced_accuracy": "balanced accuracy", "r2": "R²"}
_ALARMS = np.linspace(0, 1, 201)
_MARKS = "osD^vP<>X"
_PANELS_IN_A_ROW = 3
_MOST_WRITTEN_CLASSES = 20


def _mean_roc(model: HeldOut) -> np.ndarray:
    """Average the folds' curves as their areas are averaged."""
    from sklearn.metrics import roc_curve

    curves, sizes = [], []
    for scores, partition in zip(model.scores, model.partitions, strict=True):
        for rows in fold_rows(partition):
            for index, own in enumerate(scores[rows].T):
                if np.ptp((positive := model.targets[0, rows] == index).astype(int)):
                    curves.append(np.interp(_ALARMS, *roc_curve(positive, own)[:2]))
                    sizes.append(len(rows))
    return np.average(curves, axis=0, weights=sizes)


def roc_figure(models: Mapping[str, HeldOut], classes: Sequence[str]) -> Figure:
    """Draw each model's ROC curve."""
    figure = new_figure(4.4, 4.2)
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], ":", color="grey")
    for name, model in models.items():
        if np.isfinite(area := model.values["auc"]):
            axes.plot([0, *_ALARMS], [0, *_mean_roc(model)], label=f"{name}, AUC {area:.2f}")
    axes.set(xlabel="1 - specificity", ylabel="sensitivity", aspect="equal")
    figure.legend(loc="outside upper center", ncols=2)
    subject = f"with {classes[0]} as positive" if len(classes) == 2 else "of each class against all"
    return as_svg(figure, "roc", f"Mean held-out ROC curves, {subject}. Dots mark chance.")


def confusion_figure(model: HeldOut, classes: Sequence[str]) -> Figure:
    """Draw how each class's rows were named, as shares of that class."""
    size = len(classes)
    counts = np.zeros((size, size))
    np.add.at(counts, (model.targets[:1], predicted(model.scores, size)), 1 / len(model.scores))
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    side = min(1.6 + 0.35 * size, 7.5)
    margin = 0.6 + 0.075 * max(map(len, classes))
    figure = new_figure(side + margin + 1, side + 0.75 * margin)
    axes = figure.subplots()
    edges = np.arange(size + 1) - 0.5
    mesh = axes.pcolormesh(edges, edges, 100 * shares, cmap="Blues", vmin=0, vmax=100)
    figure.colorbar(mesh, axes.inset_axes((1.03, 0, 0.04, 1)), label="% of the observed class")
    for row, column in np.ndindex(shares.shape if size <= _MOST_WRITTEN_CLASSES else (0, 0)):
        share = shares[row, column]
        text = f"{share:.0%}" + f"\n({counts[row, column]:.4g})" * (size <= 4)
        axes.text(column, row, text, ha="center", va="center", c="w" if share > 0.6 else "k")
    axes.set_xticks(range(size), classes, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(size), classes)
    axes.tick_params(labelsize=min(9, 50 * side / size))
    axes.set(xlabel="predicted", ylabel="observed", aspect="equal", ylim=(size - 0.5, -0.5))
    caption = "Held-out predictions as shares of each observed class."
    caption += " Counts are means over the repeats." * (size <= 4 and len(model.scores) > 1)
    return as_svg(figure, "confusion", caption)


def scatter_figure(model: HeldOut) -> Figure:
    """Draw predicted against observed outcomes."""
    figure = new_figure(4.4, 4)
    axes = figure.subplots()
    observed = model.targets[0]
    axes.plot(*[[observed.min(), observed.max()]] * 2, ":", color="grey")
    axes.plot(observed, model.scores.mean(axis=0)[:, 0], ".", alpha=0.7)
    axes.set(xlabel="observed", ylabel="predicted")
    averaged = ", averaged over the repeats" * (len(model.scores) > 1)
    caption = f"Held-out predictions of the target{averaged}. Perfect ones lie on the dotted line."
    return as_svg(figure, "predicted", caption)


def null_figure(model: HeldOut) -> Figure:
    """Draw the headline metric under permutation, beside its observed value."""
    metric = metric_names(model.n_classes)[0]
    observed, null = model.null[metric][0], model.null[metric][1:]
    figure = new_figure(5.5, 2.8)
    axes = figure.subplots()
    values, counts = np.unique(null[np.isfinite(null)].round(9), return_counts=True)
    if len(values) <= 40:
        width = 0.8 * np.diff(values).min() if len(values) > 1 else 0.01
        axes.bar(values, counts, max(width, 0.004), color="silver")
    else:
        axes.hist(values, 30, weights=counts, color="silver")
    axes.axvline(observed, color="C3", label=f"observed, {observed:.2f}")
    axes.set(xlabel=METRIC_LABELS[metric], ylabel="permutations")
    axes.locator_params(axis="y", nbins=5, integer=True)
    figure.legend(loc="outside upper right")
    repeat = ", in the first repeat" * (len(model.scores) > 1)
    caption = f"The score beside those of {len(null):,} shuffled targets{repeat}."
    return as_svg(figure, "null", caption)


def size_figure(sizes: pd.DataFrame, n_classes: int) -> Figure:
    """Draw a panel for each family, with a line for each selector; ``n_classes`` adds chance."""
    metric, selectors = sizes.columns[-1], list(sizes["selector"].unique())
    families = sizes.groupby("family", sort=False)
    n_columns = min(len(families), _PANELS_IN_A_ROW)
    n_rows = math.ceil(len(families) / n_columns)
    figure, handles, first = new_figure(4 + 2 * n_columns, 0.4 + 2.6 * n_rows), {}, None
    for index, (family, rows) in enumerate(families):
        axes = figure.add_subplot(n_rows, n_columns, index + 1, sharey=first)
        first = first or axes
        for selector, line in rows.groupby("selector", sort=False):
            order = selectors.index(selector)
            # Hollow marks of different shapes keep equal scores from hiding each other.
            style = f"C{order % 10}{_MARKS[order % len(_MARKS)]}-"
            (handles[selector],) = axes.plot(line["size"], line[metric], style, fillstyle="none")
        if n_classes:
            handles["chance"] = axes.axhline(1 / n_classes, color="grey", linestyle=":")
        axes.set(xscale="log", xlabel="features kept")
        axes.set_ylabel("" if index % n_columns else METRIC_LABELS[metric])
        axes.set_title("" if family == "chosen" else textwrap.fill(family, 32), fontsize=9)
        _mark_sizes(axes, rows["size"])
    bottom, top = axes.get_ylim()
    axes.set_ylim(top=min(top, 1 + 0.04 * (1 - bottom)))
    handles = dict(sorted(handles.items(), key=lambda item: item[0] == "chance"))
    figure.legend(handles.values(), handles, loc="outside right upper")
    caption = (
        "Held-out score against the number of features. Inner folds choose the size, so the peak "
        "of a curve is not a result to report."
    )
    return as_svg(figure, "score_against_size", caption)


def _mark_sizes(axes: "Axes", sizes: pd.Series) -> None:
    span = sizes.max() / sizes.min()
    steps = (1, 2, 5) if span <= 10 else (1, 3) if span <= 100 else (1,)
    ticks = [step * 10**power for power in range(8) for step in steps]
    axes.minorticks_off()
    axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    axes.set_xlim(sizes.min() / 1.7, sizes.max() * 1.7)

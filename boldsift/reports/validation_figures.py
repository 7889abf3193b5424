"""Charts of a cross-validation: ROC, confusion, the permutation null, and score against size."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from boldsift.reports.canvas import as_svg, new_figure
from boldsift.reports.sections import Figure
from boldsift.validation.evaluation import HeldOut
from boldsift.validation.scores import fold_rows, metric_names, predicted

METRIC_LABELS = {"auc": "AUC", "balanced_accuracy": "balanced accuracy", "r2": "R²"}
_ALARMS = np.linspace(0, 1, 201)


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
    return as_svg(figure, "roc", f"Mean held-out ROC curves, {subject}.")


def confusion_figure(model: HeldOut, classes: Sequence[str]) -> Figure:
    """Draw how each class's rows were named, as shares of that class."""
    size = len(classes)
    counts = np.zeros((size, size))
    np.add.at(counts, (model.targets[:1], predicted(model.scores, size)), 1 / len(model.scores))
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    figure = new_figure(3 + 0.4 * min(size, 20), 2.6 + 0.4 * min(size, 20))
    axes = figure.subplots()
    edges = np.arange(size + 1) - 0.5
    axes.pcolormesh(edges, edges, shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in np.ndindex(shares.shape if size <= 20 else (0, 0)):
        share = shares[row, column]
        text = f"{share:.0%}" + f"\n({counts[row, column]:.4g})" * (size <= 4)
        axes.text(column, row, text, ha="center", va="center", c="w" if share > 0.6 else "k")
    axes.set_xticks(range(size), classes, rotation=45, ha="right")
    axes.set_yticks(range(size), classes)
    axes.set(xlabel="predicted", ylabel="observed", aspect="equal", ylim=(size - 0.5, -0.5))
    caption = "Held-out predictions as shares of each observed class; counts are means of repeats."
    return as_svg(figure, "confusion", caption)


def scatter_figure(model: HeldOut) -> Figure:
    """Draw predicted against observed outcomes."""
    figure = new_figure(4.4, 4)
    axes = figure.subplots()
    observed = model.targets[0]
    axes.plot(*[[observed.min(), observed.max()]] * 2, ":", color="grey")
    axes.plot(observed, model.scores.mean(axis=0)[:, 0], ".", alpha=0.7)
    axes.set(xlabel="observed", ylabel="predicted")
    return as_svg(figure, "predicted", "Held-out predictions, averaged over repeats.")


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
    figure.legend(loc="outside upper right")
    caption = f"The whole procedure with {len(null):,} shuffled targets, on the first repeat."
    return as_svg(figure, "null", caption)


def size_figure(sizes: pd.DataFrame) -> Figure:
    """Draw a line for each selector and family."""
    figure, metric = new_figure(7, 3.2), sizes.columns[-1]
    axes = figure.subplots()
    lines, labels = [], []
    for _, line in sizes.groupby(["selector", "family"], sort=False):
        lines += axes.plot(line["size"], line[metric], "o-")
        labels.append(", ".join(line[["selector", "family"]].iloc[0]).removesuffix(", chosen"))
    axes.set(xscale="log", xlabel="features kept", ylabel=METRIC_LABELS[metric])
    ticks = [step * 10**power for power in range(7) for step in (1, 2, 5)]
    ticks = [tick for tick in ticks if sizes["size"].min() / 2 <= tick <= sizes["size"].max() * 2]
    axes.minorticks_off()
    axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks], rotation=45 * (len(ticks) > 8))
    figure.legend(lines, labels, loc="outside right upper")
    caption = (
        "Held-out score against the number of features. Inner folds choose the size, so the peak "
        "of a curve is not a result to report."
    )
    return as_svg(figure, "score_against_size", caption)

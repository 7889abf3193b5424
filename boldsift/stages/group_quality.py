"""Group quality control: who is in, how good their data is, and what motion does to it."""

import numpy as np
import pandas as pd

from boldsift.dataset.cohort import Cohort, FeatureSet
from boldsift.dataset.roster import Roster
from boldsift.reports.page import METRIC_NAMES
from boldsift.reports.quality import motion_effect_figure, quality_figure
from boldsift.reports.sections import Outcome, Section, Table
from boldsift.stages.context import Context

FEWEST_FOR_CORRELATION = 5


def demographics(roster: Roster) -> pd.DataFrame:
    """Count and describe the included people, by class and site."""
    cohort = roster.cohort
    people = roster.columns.join(roster.metrics.filter(["mean_fd"]), rsuffix="_measured")
    by = [name for name in (cohort.site, cohort.target if cohort.classes else None) if name]
    described = [name for name in people.columns if name not in (*by, cohort.family)]
    parts = [(dict.fromkeys(by, "all"), people)]
    for names in dict.fromkeys((tuple(by[-1:]), tuple(by)) if by else ()):
        for levels, part in people.groupby(list(names)):
            parts.append((parts[0][0] | dict(zip(names, levels, strict=True)), part))
    rows = []
    for labels, part in parts:
        included = part[roster.reasons[part.index] == ""]
        row = {**labels, "included": len(included), "left out": len(part) - len(included)}
        for name in described:
            values = included[name].dropna()
            if values.dtype.kind == "f":
                spread = f" ± {values.std():.2g}" if len(values) > 1 else ""
                row[name] = f"{values.mean():.3g}{spread}" if len(values) else None
            else:
                counts = values.value_counts().sort_index().head(6)
                row[name] = ", ".join(f"{n} {level}" for level, n in counts.items()) or None
        rows.append(row)
    return pd.DataFrame(rows)


def _people_section(roster: Roster) -> Section:
    left_out = roster.reasons[roster.reasons != ""]
    n_included = len(roster.reasons) - len(left_out)
    section = Section("Participants", notices=list(roster.notices))
    section.content.append(f"{n_included} of {len(roster.reasons)} people are included.")
    if roster.cohort.classes:
        section.content.append(f"The positive class is {roster.cohort.classes[0]}.")
    caption = "The included people: counts, and means with standard deviations."
    section.content.append(Table("demographics", caption, demographics(roster)))
    if len(left_out):
        rows = left_out.rename("reason").reset_index()
        section.content.append(Table("exclusions", "Everyone who is left out, and why.", rows))
    if len(roster.runs_left_out):
        section.content.append(Table("runs_left_out", "Runs left out.", roster.runs_left_out))
    return section


def assess_quality(context: Context, roster: Roster) -> Outcome:
    """Describe the cohort and list everyone's quality measures, worst first."""
    gates = context.settings.quality
    metrics = roster.metrics.filter(list(METRIC_NAMES)).dropna(axis=1, how="all")
    metrics.insert(0, "included", roster.reasons[metrics.index] == "")
    rising = {"included": True, "mean_fd": False, "tsnr": True, "uncovered_regions": False}
    order = [name for name in rising if name in metrics]
    metrics = metrics.sort_values(order, ascending=[rising[name] for name in order], kind="stable")
    section = Section("Quality")
    if len(metrics.columns) > 1:
        section.content.append(quality_figure(metrics))
    caption = "Each person's quality, worst first: those left out, then by motion."
    section.content.append(Table("quality", caption, metrics.reset_index()))
    if "max_translation" in metrics:
        section.methods = (
            f"Runs with head motion over {gates.max_translation:g} mm or {gates.max_rotation:g} "
            "degrees were left out."
        )
    else:
        section.notices.append("The motion gate is skipped: the input has no motion parameters.")
    return Outcome(sections=[_people_section(roster), section])


def relate_motion(context: Context, cohort: Cohort, features: FeatureSet) -> Outcome:
    """Correlate each connection with head motion across people, and that with its length."""
    section = Section(f"Motion and {features.title}")
    if cohort.motion is None or np.isfinite(cohort.motion).sum() < FEWEST_FOR_CORRELATION:
        section.notices.append(
            f"The correlation of motion with connectivity is skipped: it needs "
            f"{FEWEST_FOR_CORRELATION} people with motion estimates."
        )
        return Outcome(sections=[section])
    first, second = np.triu_indices(len(features.regions), 1)
    values, edges = features.load(), first * len(features.regions) + second
    sums = np.zeros((6, len(edges)))
    for row, motion in zip(values, cohort.motion, strict=True):
        is_known = np.isfinite(row[edges] + motion)
        x, y = np.where(is_known, motion, 0), np.where(is_known, row[edges], 0).astype(float)
        sums += is_known, x, y, x * x, y * y, x * y
    n, x, y, xx, yy, xy = sums
    spread = (n * xx - x * x) * (n * yy - y * y)
    is_defined = (n >= FEWEST_FOR_CORRELATION) & (spread > 1e-18)
    if is_defined.sum() < 3:
        section.notices.append("Motion or connectivity does not vary between these people.")
        return Outcome(sections=[section])
    r = (n * xy - x * y)[is_defined] / np.sqrt(spread[is_defined])
    summary = {"edges": len(r), "median_absolute_r": float(np.median(np.abs(r)))}
    distance = None
    if features.coordinates is None:
        section.notices.append("The regions' places are unknown, so distance is not shown.")
    else:
        gaps = features.coordinates[first] - features.coordinates[second]
        distance = np.linalg.norm(gaps[is_defined], axis=1)
        summary["spearman_with_distance"] = pd.Series(r).rank().corr(pd.Series(distance).rank())
    name = f"motion_{features.name}"
    section.content += [
        motion_effect_figure(name, r, distance),
        Table(name, "The correlation of mean FD with each connection.", pd.DataFrame([summary])),
    ]
    return Outcome(sections=[section])

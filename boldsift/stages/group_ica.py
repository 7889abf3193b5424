"""Group ICA of everyone, for description. Prediction fits its own inside the folds."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from boldsift.dataset.cohort import Cohort, FeatureSet
from boldsift.dataset.images import save_image
from boldsift.dataset.names import stem
from boldsift.errors import UsageError
from boldsift.features.group_ica import match_components, own_maps
from boldsift.features.ica_features import IcaFeatures, choose_components, decompose
from boldsift.features.ica_measures import People, mean_of_known
from boldsift.features.ica_runs import StoredRuns
from boldsift.progress import track
from boldsift.reports.connections import matrix_figure
from boldsift.reports.ica import component_content, component_table, ica_methods
from boldsift.reports.sections import Outcome, Section, Table
from boldsift.settings import Settings
from boldsift.stages.context import Context
from boldsift.stages.statistics import compare_columns

_SMALLEST_SITE = 3


def group_ica(context: Context, cohort: Cohort, features: FeatureSet) -> Outcome:
    """Find and describe the components, test their betas or connectivity, and compare sites."""
    settings, name = context.settings, features.name
    fitted = IcaFeatures(settings).fit(features.files)
    title = "Group ICA" if name == "ica" else f"Group ICA: {features.title}"
    section = Section(title, methods=ica_methods(settings, bool(fitted.contrasts_)))
    _apply_overrides(fitted, settings, section)
    section.notices += _notices(fitted, settings)
    people = fitted.courses(features.files)
    table = component_table(fitted, settings)
    maps = fitted.region_.volume(fitted.components_)
    save_image(context.output_dir / "maps" / f"{stem(features.entities)}_components.nii.gz", maps)
    if settings.ica.save_participant_maps:
        _save_own_maps(context.output_dir / "maps", cohort, features, fitted, people)

    values, names = fitted.measure(people), fitted.feature_names()
    kind = "betas" if fitted.contrasts_ else "connectivity"
    meaning = "betas in percent signal change" if fitted.contrasts_ else "connectivity in Fisher z"
    heading = "{}: component {}" if fitted.contrasts_ else "components {} and {}"
    own = pd.DataFrame(values, columns=[heading.format(*row) for row in names.to_numpy()])
    own.insert(0, "participant_id", cohort.people.index)
    section.content += [
        "These components are fitted to everyone, and describe the sample. Prediction does not "
        "use them: it repeats the ICA on the training people of each fold.",
        Table(f"{name}_components", "The components, and which of them are kept.", table),
        Table(
            f"{name}_{kind}_tests",
            f"Group tests of the kept components' {meaning}.",
            compare_columns(context, cohort, values, names),
        ),
        Table(f"{name}_{kind}", f"Each person's {meaning}.", own),
    ]
    if not fitted.contrasts_:
        mean = mean_of_known(
            mean_of_known(run.connectivity() for run in runs) for runs in people if runs
        )
        caption = "Mean correlation between the time courses of all components."
        section.content.append(
            matrix_figure(f"{name}_connectivity", caption, np.tanh(mean), "r", axis="component")
        )
    if cohort.site:
        _match_sites(fitted, features, cohort.people[cohort.site].to_numpy(), settings, section)
    section.content += component_content(name, fitted, table, people, list(cohort.people.index))
    return Outcome(sections=[section])


def _apply_overrides(fitted: IcaFeatures, settings: Settings, section: Section) -> None:
    options, table = settings.ica, fitted.table_
    if not (named := (*options.artefacts, *options.not_artefacts)):
        return
    if max(named) > len(table) or set(options.artefacts) & set(options.not_artefacts):
        raise UsageError(
            f"ica.artefacts and ica.not_artefacts must name different components from 1 to "
            f"{len(table)}. Correct them in the config file."
        )
    table.loc[table["component"].isin(options.artefacts), "artefact"] = "marked in the settings"
    table.loc[table["component"].isin(options.not_artefacts), "artefact"] = "no"
    fitted.selected_, fitted.notice_ = choose_components(table, options)
    section.notices.append(
        "Verdicts given by component number hold in this section only. The folds of prediction "
        "have components of their own, judged by ica.min_grey_matter and ica.max_fast_power."
    )


def _notices(fitted: IcaFeatures, settings: Settings) -> list[str]:
    table = fitted.table_
    notices = [fitted.notice_] if fitted.notice_ else []
    if len(table) < settings.ica.n_components:
        notices.append(
            f"The data holds only {len(table)} of the {settings.ica.n_components} components."
        )
    if table["grey_matter"].isna().all():
        notices.append("Tissue overlap is not judged: it needs an MNI152 space.")
    if table["fast_power"].isna().all():
        notices.append("Spectra are not judged: they need evenly spaced volumes.")
    return notices


def _save_own_maps(
    folder: Path, cohort: Cohort, features: FeatureSet, fitted: IcaFeatures, people: People
) -> None:
    for person, paths, runs in zip(cohort.people.index, features.files, people, strict=True):
        if not runs:
            continue
        maps = mean_of_known(
            np.where(run.covered, own_maps(run, courses.values), np.nan)
            for run, courses in zip(StoredRuns(paths, fitted.region_), runs, strict=True)
        )
        path = folder / f"{person}_{stem(features.entities)}_components.nii.gz"
        save_image(path, fitted.region_.volume(np.nan_to_num(maps)))


def _match_sites(
    fitted: IcaFeatures,
    features: FeatureSet,
    sites: np.ndarray,
    settings: Settings,
    section: Section,
) -> None:
    """Repeat the ICA in each site, and pair its components with those of everyone."""
    members = {
        site: [
            runs for runs, own in zip(features.files, sites, strict=True) if runs and own == site
        ]
        for site in sorted(set(sites))
    }
    if small := [str(site) for site, files in members.items() if len(files) < _SMALLEST_SITE]:
        section.notices.append(
            f"Sites with under {_SMALLEST_SITE} people get no ICA of their own: {', '.join(small)}."
        )
    members = {site: files for site, files in members.items() if len(files) >= _SMALLEST_SITE}
    if len(members) < 2:
        return
    tables, matched = [], []
    for site, files in track(members.items(), "ICA of each site"):
        model = decompose([path for runs in files for path in runs], fitted.region_, settings)
        partners, correlations = match_components(fitted.components_, model.components_)
        signs = np.sign(correlations).astype(np.float32)
        maps = model.components_[partners] * signs[:, None]
        matched.append(maps / np.linalg.norm(maps, axis=1, keepdims=True))
        columns = {
            "component": fitted.table_["component"],
            "site": site,
            "stability_in_site": np.where(partners >= 0, model.stability_[partners], np.nan),
            "r_with_everyone": np.abs(correlations),
        }
        tables.append(pd.DataFrame(columns))
    agreement = np.full((len(tables), len(tables), len(fitted.table_)), np.nan)
    for first, second in combinations(range(len(tables)), 2):
        agreement[[first, second], [second, first]] = (matched[first] * matched[second]).sum(axis=1)
    for table, with_others in zip(tables, agreement, strict=True):
        table["r_with_other_sites"] = mean_of_known(with_others)
    section.content.append(
        Table(
            f"{features.name}_sites",
            "Each component's partner in an ICA of one site alone, and how well their maps agree. "
            "A site is part of everyone, so only the last column is a replication.",
            pd.concat(tables).sort_values("component", kind="stable", ignore_index=True),
        )
    )

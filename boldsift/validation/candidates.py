"""The selectors, sizes and learner settings that inner folds choose from, read from the catalog."""

import pkgutil
from dataclasses import dataclass, field, replace
from itertools import product
from math import inf
from typing import Any

from boldsift.catalog.learners import LEARNERS
from boldsift.catalog.selectors import SELECTORS
from boldsift.errors import UsageError
from boldsift.learners.build import build_learner
from boldsift.settings import Settings
from boldsift.validation.samples import Family, Samples

EVERY_COLUMN = 2**31
OWN_SIZE = 0
_ROUND_SIZES = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000)


@dataclass(frozen=True)
class Candidates:
    """Every size with every point of the learner's grid, for one family."""

    learner: str
    classify: bool
    seed: int
    grid: tuple[dict[str, Any], ...] = ({},)
    learner_arguments: dict[str, Any] = field(default_factory=dict)
    selector: str | None = None
    selector_arguments: dict[str, Any] = field(default_factory=dict)
    sizes: tuple[int, ...] = (EVERY_COLUMN,)
    selects_once: bool = False
    """A slow selector is fitted on the outer training fold, and not again in inner folds."""

    @property
    def count(self) -> int:
        """How many there are."""
        return len(self.sizes) * len(self.grid)

    @property
    def is_ridge(self) -> bool:
        """Whether the learner has a closed form, which serves all permutations at once."""
        return self.learner == "ridge"

    @property
    def is_linear(self) -> bool:
        """Whether the learner collapses to weights, as it does unless given another kernel."""
        kernels = {(self.learner_arguments | point).get("kernel", "linear") for point in self.grid}
        return LEARNERS[self.learner].linear and kernels == {"linear"}

    @property
    def gram_values(self) -> tuple[float, ...]:
        """Each grid point's ``C`` or ``n_neighbors``, if a Gram scorer can stand for the learner.

        Anything unusual is left to the estimator itself, to use or to refuse.
        """
        entry = LEARNERS[self.learner]
        if not entry.from_gram:
            return ()
        ((name, usual),) = entry.grid.items()
        points = [self.learner_arguments | point for point in self.grid]
        values = tuple(point.pop(name, None) for point in points)
        is_sound = all(isinstance(each, int | type(usual[0])) and 0 < each < inf for each in values)
        return values if is_sound and not any(points) else ()

    @property
    def has_slow_selector(self) -> bool:
        """Whether the selector is too slow for permutations by default."""
        return bool(self.selector and SELECTORS[self.selector].is_slow(self.selector_arguments))

    @property
    def is_univariate(self) -> bool:
        """Whether one matrix product ranks the columns for all permutations."""
        return self.selector in ("pearson", "anova")

    @property
    def learns_controls_only(self) -> bool:
        """Whether this is a one-class model of the last class."""
        return "reference" in self.learner_arguments and self.learner_arguments["pure"]

    def new_learner(self, parameters: dict[str, Any]) -> Any:
        """Make the learner at one point of the grid."""
        arguments = self.learner_arguments | parameters
        return build_learner(self.learner, self.classify, arguments, self.seed)

    def new_selector(self, size: int, offers: dict[str, Any]) -> Any:
        """Make the selector, with whichever ``offers`` (geometry, a seed) its class can take."""
        assert self.selector is not None
        selector = pkgutil.resolve_name(SELECTORS[self.selector].path)()
        accepted = selector.get_params()
        if unknown := sorted(set(self.selector_arguments) - set(accepted)):
            raise UsageError(
                f"[parameters.{self.selector}] has no {unknown[0]!r}. "
                f"Choose from: {', '.join(accepted)}."
            )
        offers = dict(offers)
        if size != OWN_SIZE:
            offers["n_features"] = size
        # A wrapper tries subsets of any size, which a learner of few inputs cannot take.
        if "estimator" in accepted and not (self.is_ridge or LEARNERS[self.learner].max_inputs):
            offers["estimator"] = self.new_learner({})
        offers = {name: value for name, value in offers.items() if name in accepted}
        return selector.set_params(**offers | self.selector_arguments)


def ridge_candidates(settings: Settings, classify: bool) -> Candidates:
    """Ridge on every column."""
    grid = tuple({"alpha": penalty} for penalty in settings.prediction.penalties)
    return Candidates("ridge", classify, settings.random_seed, grid)


def learner_candidates(settings: Settings, samples: Samples) -> Candidates:
    """The learner on every column. In its parameters, a list gives values to choose from."""
    name = settings.estimator or "ridge"
    entry, given = LEARNERS[name], settings.parameters.get(name, {})
    ridge = ridge_candidates(settings, bool(samples.classes))
    grid: dict[str, Any] = dict(entry.grid)
    if name == "ridge":
        grid = {"alpha": settings.prediction.penalties}
    fixed = {key: value for key, value in given.items() if not isinstance(value, list)}
    if name == "ridge" and "alpha" in fixed:
        given = given | {"alpha": [fixed.pop("alpha")]}
    if entry.one_class and samples.runs is None:
        if len(samples.classes) != 2:
            raise UsageError(
                f"--estimator {name} learns the controls alone, so it needs two classes. "
                "Name them with --classes PATIENTS CONTROLS."
            )
        fixed = {"pure": True} | fixed | {"reference": 0}
    candidates = replace(ridge, learner=name, learner_arguments=fixed)
    grid = {key: values for key, values in grid.items() if key not in fixed}
    grid |= {key: value for key, value in given.items() if isinstance(value, list)}
    points = tuple(dict(zip(grid, values, strict=True)) for values in product(*grid.values()))
    if not points:
        raise UsageError(f"[parameters.{name}] has an empty list. Give it at least one value.")
    candidates.new_learner(points[0])
    if name == "ridge" and not all(isinstance(a, int | float) and a > 0 for a in grid["alpha"]):
        raise UsageError("[parameters.ridge] alpha must be above 0.")
    return replace(candidates, grid=points)


def _fitting(sizes: tuple[int, ...], n_columns: int) -> tuple[int, ...]:
    return tuple(sorted({size if size < n_columns else EVERY_COLUMN for size in sizes}))


def _sizes(name: str, asked: Any, n_columns: int) -> tuple[int, ...]:
    if asked:
        asked = tuple(asked) if isinstance(asked, list | tuple) else (asked,)
        if not all(isinstance(size, int) and size > 0 for size in asked):
            raise UsageError(f"[parameters.{name}] n_features must be whole numbers above 0.")
        return _fitting(asked, n_columns)
    if not (sizes := SELECTORS[name].sizes):
        return (OWN_SIZE,)
    if sum(size < n_columns for size in sizes) < 2:
        sizes = tuple(size for size in _ROUND_SIZES if size < n_columns)[-4:] or (1,)
    return _fitting(sizes, n_columns)


def count_columns(family: Family) -> int:
    """Count the columns that a family has once prepared, at most. ICA's are a guess."""
    if family.kind == "ica":
        return 35
    n_columns = family.load().shape[1]
    return n_columns if family.kind == "columns" else n_columns // 2


def with_selector(
    learner: Candidates, name: str | None, family: Family, settings: Settings
) -> Candidates:
    """Put a selector, or else the default one, before a learner."""
    n_columns, most = count_columns(family), LEARNERS[learner.learner].max_inputs
    if name and SELECTORS[name].needs_voxels and family.coordinates is None:
        name = None
    arguments = dict(settings.parameters.get(name or "pearson", {}))
    asked = arguments.pop("n_features", None)
    if name is None:
        name, asked = "pearson", asked or settings.prediction.sizes
        if not (asked or most):
            if not family.default_sizes or LEARNERS[learner.learner].one_class:
                return learner
            asked = family.default_sizes
    elif SELECTORS[name].sizes:
        asked = asked or settings.prediction.sizes
    # With a tolerance, a ranking ends where it stops improving.
    sizes = (OWN_SIZE,) if "tolerance" in arguments else _sizes(name, asked, n_columns)
    if most and not asked and sizes != (OWN_SIZE,):
        sizes = (most,)
    once = SELECTORS[name].is_slow(arguments) and not settings.prediction.nest_slow_selectors
    candidates = replace(
        learner, selector=name, selector_arguments=arguments, sizes=sizes, selects_once=once
    )
    accepted = candidates.new_selector(OWN_SIZE, {}).get_params()
    if asked and "n_features" not in accepted:
        raise UsageError(f"--selector {name} finds its own size. Remove its n_features.")
    return candidates

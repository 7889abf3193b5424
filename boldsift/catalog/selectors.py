"""Every name that ``--selector`` accepts."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class SelectorEntry:
    """Where a selector lives, and how the validation may use it.

    Attributes
    ----------
    slow
        Too slow to tune or permute by default.
    sizes
        The numbers of columns that inner folds choose from; none if the selector finds its own.
    needs_voxels
        It makes sense only for maps, whose columns have places.
    """

    path: str
    slow: bool = False
    sizes: tuple[int, ...] = ()
    needs_voxels: bool = False

    def is_slow(self, parameters: Mapping[str, Any]) -> bool:
        """Whether it is slow with these arguments, as any search over groups of columns is."""
        return self.slow or parameters.get("group_size", 1) != 1


# The same sizes for every ranking, so that their curves of score against size compare.
SIZES = (50, 100, 200, 500, 1000, 5000, 10000)

SELECTORS = {
    "pearson": SelectorEntry("boldsift.selection.univariate:PearsonSelector", sizes=SIZES),
    "anova": SelectorEntry("boldsift.selection.univariate:AnovaSelector", sizes=SIZES),
    "overlap": SelectorEntry("boldsift.selection.overlap:OverlapSelector", sizes=SIZES),
    "atlas-peak": SelectorEntry(
        "boldsift.selection.atlas_peak:AtlasPeakSelector", needs_voxels=True
    ),
    "mivs": SelectorEntry("boldsift.selection.mutual_information:MutualInformationSelector"),
    "annealed": SelectorEntry("boldsift.selection.annealed:AnnealedSelector", slow=True),
    "genetic": SelectorEntry("boldsift.selection.genetic:GeneticSelector", slow=True),
    "box": SelectorEntry(
        "boldsift.selection.box_search:BoxSearchSelector", slow=True, needs_voxels=True
    ),
    "cusp": SelectorEntry("boldsift.selection.cusp:CuspSelector", slow=True, sizes=SIZES),
    "relief": SelectorEntry("boldsift.selection.relief:ReliefSelector", sizes=SIZES),
    "slic-pls": SelectorEntry(
        "boldsift.selection.supervoxels:SupervoxelPLS", slow=True, needs_voxels=True
    ),
    "random": SelectorEntry("boldsift.selection.random_control:RandomSelector", sizes=SIZES),
}

"""Every name that ``--selector`` accepts."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SelectorEntry:
    """Where a selector lives, and whether it is too slow to tune or permute by default."""

    path: str
    slow: bool = False


SELECTORS = {
    "pearson": SelectorEntry("boldsift.selection.univariate:PearsonSelector"),
    "anova": SelectorEntry("boldsift.selection.univariate:AnovaSelector"),
    "overlap": SelectorEntry("boldsift.selection.overlap:OverlapSelector"),
    "atlas-peak": SelectorEntry("boldsift.selection.atlas_peak:AtlasPeakSelector"),
    "mivs": SelectorEntry("boldsift.selection.mutual_information:MutualInformationSelector"),
    "annealed": SelectorEntry("boldsift.selection.annealed:AnnealedSelector", slow=True),
    "genetic": SelectorEntry("boldsift.selection.genetic:GeneticSelector", slow=True),
    "box": SelectorEntry("boldsift.selection.box_search:BoxSearchSelector", slow=True),
    "cusp": SelectorEntry("boldsift.selection.cusp:CuspSelector", slow=True),
    "relief": SelectorEntry("boldsift.selection.relief:ReliefSelector"),
    "slic-pls": SelectorEntry("boldsift.selection.supervoxels:SupervoxelPLS", slow=True),
    "random": SelectorEntry("boldsift.selection.random_control:RandomSelector"),
}

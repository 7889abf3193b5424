from .annealed import AnnealedSelector as AnnealedSelector
from .atlas_peak import AtlasPeakSelector as AtlasPeakSelector
from .base import RankingSelector as RankingSelector
from .base import Selector as Selector
from .mutual_information import MutualInformationSelector as MutualInformationSelector
from .supervoxels import SupervoxelPLS as SupervoxelPLS
from .univariate import AnovaSelector as AnovaSelector
from .univariate import PearsonSelector as PearsonSelector

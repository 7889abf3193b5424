from .base import RankingSelector as RankingSelector
from .base import Selector as Selector
from .univariate import AnovaSelector as AnovaSelector
from .univariate import PearsonSelector as PearsonSelector

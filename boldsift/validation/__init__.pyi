from .evaluation import evaluate as evaluate
from .nested import fit_fold as fit_fold
from .nested import fit_model as fit_model
from .planning import plan_problem as plan_problem
from .samples import Family as Family
from .samples import Samples as Samples

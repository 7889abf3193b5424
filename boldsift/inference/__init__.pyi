from .analysis import Inference as Inference
from .analysis import infer as infer
from .clusters import cluster_table as cluster_table
from .designs import group_hypotheses as group_hypotheses
from .linear import Hypothesis as Hypothesis
from .subnetworks import Subnetworks as Subnetworks
from .tfce import Tfce as Tfce

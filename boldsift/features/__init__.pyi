from .amplitude import alff as alff
from .connectivity import connectivity_matrix as connectivity_matrix
from .connectivity import seed_connectivity as seed_connectivity
from .group_ica import GroupICA as GroupICA
from .homogeneity import reho as reho
from .lattice import laam as laam

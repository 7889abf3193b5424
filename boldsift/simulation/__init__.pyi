from .cohorts import simulate_cohort as simulate_cohort
from .parcels import simulate_parcel_study as simulate_parcel_study
from .preprocessed import simulate_preprocessed_study as simulate_preprocessed_study
from .raw import simulate_raw_study as simulate_raw_study
from .study import Effects as Effects
from .study import Study as Study
from .tasks import Task as Task

"""The neuro-fuzzy regressors on the gas furnace, beside R's frbs package."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV, KFold

from benchmarks.measure import real_data, show
from boldsift.learners import ANFIS, DENFIS, HyFIS, LateralTuning, SubtractiveClustering, WangMendel

N_TRAINING_ROWS = 204
PENALTIES = [1, 0.1, 0.01]
REGRESSORS = {
    "WM": (WangMendel(), {"n_labels": [5, 7, 9, 11, 15]}),
    "HYFIS": (HyFIS(), {"n_labels": [3, 5, 7, 9]}),
    "ANFIS": (ANFIS(), {"n_labels": [2, 3], "penalty": PENALTIES}),
    "DENFIS": (DENFIS(), {"radius": [0.25, 0.15, 0.1], "penalty": PENALTIES}),
    "SBC": (SubtractiveClustering(), {"radius": [0.8, 0.5, 0.3], "penalty": PENALTIES}),
    "GFS.LT.RS": (LateralTuning(), {"n_labels": [5, 7], "tuning": ["global", "local"]}),
}


def gas_furnace(data: Path, method: str) -> dict[str, object]:
    """Test RMSE at the defaults and at the settings that five blocks of training rows choose."""
    folder = data / "reference" / "frbs"
    rows = np.loadtxt(folder / "GasFurnance.dt.csv", delimiter=",")
    train, test = rows[:N_TRAINING_ROWS], rows[N_TRAINING_ROWS:]
    regressor, grid = REGRESSORS[method]
    search = GridSearchCV(regressor, grid, scoring="neg_mean_squared_error", cv=KFold(5))
    default, tuned = (
        np.sqrt(
            np.mean((model.fit(train[:, :2], train[:, 2]).predict(test[:, :2]) - test[:, 2]) ** 2)
        )
        for model in (regressor, search)
    )
    expected = pd.read_csv(folder / "gas_furnace_expected.tsv", sep="\t", index_col="method")
    frbs = expected.loc[method, "test_rmse"]
    return {"default": default, "tuned": tuned, "frbs": frbs, "settings": search.best_params_}


def main() -> None:
    for method, (regressor, _) in REGRESSORS.items():
        result = "{tuned:.3f} with {settings}; {default:.3f} at the defaults; frbs {frbs:.3f}"
        show(
            f"{type(regressor).__name__}, gas furnace, test RMSE",
            result.format(**gas_furnace(real_data(), method)),
        )


if __name__ == "__main__":
    main()

"""The cusp against RELIEF on Parkinson's telemonitoring, after Zarei 2015, section 2.2.8.

As there, each of the first 15 people is a data set of 18 features. The thesis does not name its
outcome; its errors have the scale of the last column, PPE. Selection is inside the folds here, and
a day's recordings stay together.
"""

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GroupKFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import StandardScaler

from benchmarks.measure import real_data, show
from boldsift.selection import CuspSelector, PearsonSelector, RandomSelector, ReliefSelector

SIZES = (4, 7, 11, 18)
LEARNERS = {"linear regression": LinearRegression(), "nearest neighbour": KNeighborsRegressor(1)}
SELECTORS = {
    "cusp": CuspSelector(),
    "relief": ReliefSelector(),
    "pearson": PearsonSelector(),
    "random": RandomSelector(random_state=np.random.RandomState(0)),
}


def main() -> None:
    table = pd.read_csv(real_data() / "reference/parkinsons/parkinsons_updrs.csv")
    errors = []
    for _, person in table[table["subject#"] <= 15].groupby("subject#"):
        features, y = person.loc[:, "test_time":"DFA"].to_numpy(), person["PPE"].to_numpy()
        for train, test in GroupKFold(5).split(y, groups=person["test_time"].round()):
            X = StandardScaler().fit(features[train]).transform(features)
            for name, selector in SELECTORS.items():
                ranking = selector.fit(X[train], y[train]).ranking_
                for size in SIZES:
                    kept = X[:, ranking[:size]]
                    for label, learner in LEARNERS.items():
                        predicted = learner.fit(kept[train], y[train]).predict(kept[test])
                        errors.append((label, name, size, np.abs(predicted - y[test]).mean()))
    means = pd.DataFrame(errors).pivot_table(values=3, index=[0, 1], columns=2)
    show("Mean absolute error, by number of features", " | ".join(map(str, SIZES)))
    for (label, name), row in means.iterrows():
        show(f"{label}, {name}", " | ".join(f"{error:.4f}" for error in row))


if __name__ == "__main__":
    main()

"""Group statistics: linear models, permutation tests and tables of their results."""

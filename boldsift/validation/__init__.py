"""Nested cross-validation, permutation tests, scores and saved models.

Describe the rows with :class:`Samples` and the features with :class:`Family`. Then call
:func:`plan_problem`, :func:`fit_fold` for each of its folds, and :func:`evaluate`.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

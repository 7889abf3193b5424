"""Six neuro-fuzzy regressors (Zarei 2015, section 3.2) on one rule base."""

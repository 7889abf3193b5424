"""The tables of features, selectors and learners.

Entries name their code as ``module:attribute``, so that listing them imports nothing heavy.
"""

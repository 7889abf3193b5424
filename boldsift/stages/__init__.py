"""The steps of a run: each reads files, calls the numerics and writes derivatives."""

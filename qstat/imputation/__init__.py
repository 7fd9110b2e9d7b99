"""Chained imputation with determinantal forests."""

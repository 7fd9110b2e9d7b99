"""Inference from multiple imputations: the imputations themselves, pooling, mixing and sensitivity."""

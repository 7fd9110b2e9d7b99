"""Kernels and linear algebra. They know of arrays alone: no table, option or learner."""

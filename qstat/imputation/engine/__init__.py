"""What every learner runs on: the encoded table, the first fill, the steps and the chain."""

"""R's comparison models as scikit-learn estimators."""

# The public names. Editors and mypy read this file, and `__init__.py` loads each name from it at first use.
from . import datasets as datasets
from . import dpp as dpp
from . import quantum as quantum
from .api.estimators import DPPMICE as DPPMICE
from .api.estimators import DPPMissForest as DPPMissForest
from .api.impute import impute as impute
from .api.loading import load as load
from .api.visits import expand_visits as expand_visits
from .compare import Comparison as Comparison
from .compare import compare_imputers as compare_imputers
from .compare import compare_regressors as compare_regressors
from .errors import InputError as InputError
from .errors import QstatWarning as QstatWarning
from .forest.estimators import DPPForestClassifier as DPPForestClassifier
from .forest.estimators import DPPForestRegressor as DPPForestRegressor
from .glm import QGLM as QGLM
from .glm import anova as anova
from .inference.imputations import Imputations as Imputations
from .inference.multiple import multiple_impute as multiple_impute
from .inference.pooling import pool as pool
from .inference.pooling import pool_predictions as pool_predictions
from .inference.pooling import pool_wald as pool_wald
from .inference.sensitivity import tipping_point as tipping_point
from .inference.tipping import TippingGrid as TippingGrid
from .inference.tipping import TippingPoint as TippingPoint

__version__: str

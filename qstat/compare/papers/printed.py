"""The figures as the two papers print them."""

from itertools import product

# Kazdaghli et al., arXiv:2303.17893, Table 1: AUC as mean±SD of ten runs.
TABLE_1_METHODS = ("MICE", "DPP-MICE", "detDPP-MICE", "MissForest", "DPP-MissForest", "detDPP-MissForest")
_TABLE_1 = """
0.8318±0.0113 0.835±0.0083 0.8352 0.8525±0.0044 0.8552±0.0049 0.8582
0.8316±0.008 0.8369±0.0128 0.84 0.8465±0.0057 0.849±0.003 0.8491
0.8205±0.0127 0.8266±0.0096 0.8272 0.8436±0.0031 0.8452±0.0048 0.855
0.8903±0.0046 0.8915±0.007 0.8934 0.7133±0.0063 0.7171±0.01 0.7185
0.8755±0.01 0.8745±0.0072 0.8955 0.7052±0.0036 0.7124±0.0078 0.7167
0.9003±0.0059 0.9005±0.006 0.9041 0.769±0.0103 0.7773±0.0129 0.7905
0.7621±0.0046 0.7628±0.0049 0.7641 0.7687±0.0012 0.77±0.0013 0.771
0.7541±0.0037 0.7532±0.0047 0.7619 0.7649±0.0019 0.777±0.0019 0.7707
0.7365±0.0055 0.7394±0.0052 0.7471 0.7485±0.001 0.7507±0.0017 0.7515
0.77±0.0026 0.7717±0.0036 0.7722 0.6616±0.0065 0.6715±0.07 0.6760
0.777±0.0064 0.7818±0.0029 0.7812 0.6748±0.0045 0.6778±0.0048 0.6798
0.7324±0.0047 0.7363±0.0031 0.7403 0.6368±0.0034 0.64±0.004 0.6419
"""
# Their Table 6.
TABLE_6_METHODS = ("MissForest", "simulated detDPP", "noisy detDPP")
_TABLE_6 = """
0.868±0.0302 0.9026 0.8598±0.021
0.8667±0.0342 0.9256 0.8923±0.027
0.8725±0.0275 0.9028 0.8902±0.024
0.7122±0.0264 0.78 0.7149±0.02
0.7153±0.022 0.729 0.7036±0.0167
0.7258±0.0157 0.7868 0.7082±0.036
0.7127±0.038 0.7522 0.7117±0.0315
0.7136±0.03 0.7728 0.7448±0.0258
0.6968±0.03 0.7327 0.7262±0.0299
0.7697±0.0133 0.7794 0.7742±0.0108
0.7713±0.0112 0.7943 0.767±0.0125
0.7712±0.0116 0.7922 0.7675±0.01545
"""
HOLDOUTS = ("H1", "H2", "H3")
TREES_BY_BATCH_SIZE = {7: 2, 8: 3, 10: 4}


def _by_case(text: str, methods: tuple[str, ...], parts: tuple[object, ...]) -> dict[tuple, dict[str, str]]:
    cases = product(("SYNTH", "MIMIC"), ("MCAR", "MNAR"), parts)
    rows = (dict(zip(methods, line.split(), strict=True)) for line in text.strip().splitlines())
    return dict(zip(cases, rows, strict=True))


TABLE_1 = _by_case(_TABLE_1, TABLE_1_METHODS, HOLDOUTS)
TABLE_6 = _by_case(_TABLE_6, TABLE_6_METHODS, tuple(TREES_BY_BATCH_SIZE))

# Farrelly, Namuduri and Chukwu, Quantum Generalized Linear Models, Tables 2 and 3: scaled MSE.
_MODELS = ("Random Forest", "BART", "Boosted Regression", "DGLARS", "HLASSO", "GLM", "QGLM", "Mean")
TABLE_2 = dict(zip(_MODELS, ("0.80", "0.78", "0.78", "0.81", "0.81", "0.81", "0.82", "0.85"), strict=True))
TABLE_3 = dict(
    zip(_MODELS, ("0.125", "0.125", "0.119", "0.114", "0.120", "0.119", "0.106", "0.115"), strict=True)
)

# The third-party Python libraries, as in pyproject.toml. qstat's own Python code ships inside this package.
python_needs <- list(
  python = ">=3.11",
  core = c(
    "formulaic>=1.1,<2", "joblib>=1.4,<2", "lazy-loader>=0.4,<1", "llvmlite>=0.45,<1", "numba>=0.62,<1",
    "numpy>=1.26,<3", "pandas>=2.2,<4",
    "scikit-learn>=1.6,<2", "scipy>=1.13,<2", "threadpoolctl>=3.5,<4", "tqdm>=4.66,<5"
  ),
  quantum = c("qiskit>=2.1,<3", "qiskit-aer>=0.17,<1", "qiskit-ibm-runtime>=0.52,<1"),
  report = c("jinja2>=3.1,<4", "matplotlib>=3.9,<4"),
  compare = c(
    "xgboost-cpu>=2.1,<4; sys_platform != 'darwin'", "xgboost>=2.1,<4; sys_platform == 'darwin'"
  ),
  r = c("rpy2>=3.6,<4")
)

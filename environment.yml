# The development environment. `make test` builds it in .dev/ and adds the Python libraries with pip.
name: qstat-dev
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - r-base=4.5
  - rpy2>=3.6,<4
  - pandoc
  # The models that rbridge and the benchmarks run
  - r-bart
  - r-geepack
  - r-lars
  - r-mboost
  - r-mice
  - r-mitml
  - r-missforest>=1.6
  - r-ranger
  - r-statmod
  # The R package and its checks
  - r-bit64
  - r-broom
  - r-car
  - r-data.table
  - r-emmeans
  - r-marginaleffects
  - r-sandwich
  - r-generics
  - r-knitr
  - r-lintr
  - r-mass
  - r-recipes
  - r-remotes
  - r-reticulate
  - r-rmarkdown
  - r-roxygen2
  - r-haven
  - r-survival
  - r-testthat
  - r-tibble

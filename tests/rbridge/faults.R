# Functions that the tests load into the worker.
rscript <- function() list(value = file.path(R.home("bin"), "Rscript"))
crash <- function() tools::pskill(Sys.getpid(), tools::SIGKILL)
fail <- function() stop("no such luck: \u00e9")
prompt <- function() list(value = c(readline("Continue? "), readLines("stdin")))
nap <- function(seconds) list(value = Sys.sleep(seconds))

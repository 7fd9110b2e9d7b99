# R runs this block while it installs the package, from the top of the sources. A configure script would do the
# same, but on Windows that needs Rtools.
local({
  target <- Sys.getenv("R_PACKAGE_DIR")
  if (Sys.getenv("R_PACKAGE_NAME") == "qstat" && nzchar(target) && dir.exists("rbridge")) {
    files <- list.files(c("qstat", "rbridge"), recursive = TRUE, full.names = TRUE)
    files <- files[!grepl("__pycache__", files, fixed = TRUE)]
    copies <- file.path(target, "python", files)
    for (folder in unique(dirname(copies))) dir.create(folder, showWarnings = FALSE, recursive = TRUE)
    stopifnot(file.copy(files, copies, overwrite = TRUE))
  }
})

# Where the Python half is: in the installed package, or under pkgload in the sources themselves.
python_folder <- function() {
  root <- getNamespaceInfo("qstat", "path")
  if (dir.exists(file.path(root, "qstat"))) root else system.file("python", package = "qstat", mustWork = TRUE)
}

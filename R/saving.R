#' Move a model between R and Python
#'
#' These write and read the file of Python's `model.save()` and `qstat.load()`, and of the command line.
#' Within R, use [saveRDS()], which also keeps a [qglm()]'s formula and residuals.
#'
#' A saved `qglm` predicts from its plain columns and factors. For any other term, such as `log(x)` or an
#' interaction, it needs the columns of the model matrix. Its total offset, if it has one, is read from a column
#' named `offset`, and its exposure from one named `exposure`.
#'
#' @param object A [dpp_imputer()] or a [qglm()].
#' @param file A path.
#' @param patient_values Write even an imputer that holds single patients' values; see [dpp_imputer()].
#' @return `qstat_save()` returns `file`, invisibly. `qstat_load()` returns the model.
#' @examples
#' file <- qstat_save(dpp_imputer(airquality), tempfile(fileext = ".qstat"))
#' predict(qstat_load(file), airquality[5:6, ])
#' @export
qstat_save <- function(object, file, patient_values = FALSE) {
  if (!inherits(object, c("dpp_imputer", "qglm", "qglm_circuit"))) {
    fail("object must come from dpp_imputer() or qglm().")
  }
  # In R, a qglm keeps more about its thinnest levels than a file may.
  if (inherits(object, "qglm")) {
    call_python("regression.save", saved = object$saved, path = path.expand(file))
  } else {
    call_python("saved.save", saved = object$saved, path = path.expand(file), patient_values = isTRUE(patient_values))
  }
  invisible(file)
}

#' @rdname qstat_save
#' @export
qstat_load <- function(file) {
  loaded <- call_python("loading.load", path = path.expand(file))
  switch(loaded$class,
    dpp_imputer = new_imputer(loaded$fields),
    qglm = new_qglm(loaded$fields),
    structure(loaded$fields, class = loaded$class)
  )
}

#' @export
predict.qglm_circuit <- function(object, newdata, ...) {
  table <- encode_table(newdata, "newdata")
  as.vector(call_python("regression.predict_circuit", saved = object$saved, table = table))
}

#' @export
print.qglm_circuit <- function(x, ...) {
  cat("The paper's QGLM circuit, fitted in Python. Use it with predict().\n")
  invisible(x)
}

# Peers on the studies of long_studies.py: Rscript long_peers.R STUDY METHOD M FOLDER
# Reads FOLDER/<run>.csv, and writes beside it the stacked imputations, or the mixed model's estimate.
arguments <- commandArgs(TRUE)
study <- arguments[1]
m <- as.integer(arguments[3])
for (package in c("mice", "pan", "jomo", "lme4")) loadNamespace(package)

# Each gets the terms that a careful analyst would give it.
with_mice <- function(table) {
  if (study == "trial") {
    visit <- stats::model.matrix(~ factor(time) * (arm + baseline), table)[, -1]
    colnames(visit) <- paste0("v", seq_len(ncol(visit)))
    wide <- data.frame(table[c("id", "y")], visit[, -1], time = table$time)
  } else if (study == "cohort") {
    wide <- cbind(
      table, crossed = table$exposure * table$time, aged = table$age * table$time, slope = table$y * (table$time - 2.5)
    )
  } else {
    wide <- table
  }
  method <- stats::setNames(character(ncol(wide)), names(wide))
  predictors <- mice::make.predictorMatrix(wide)
  predictors[, 1] <- -2 * (names(wide) != names(wide)[1])
  method["y"] <- "2l.pan"
  if (study == "centres") {
    method["volume"] <- "2lonly.norm"
    predictors["y", "x"] <- 3
  } else {
    predictors["y", "time"] <- 2
  }
  if (study == "cohort") {
    method[c("exposure", "crossed", "slope")] <- c("2lonly.norm", "~I(exposure * time)", "~I(y * (time - 2.5))")
    predictors["exposure", c("crossed", "aged", "time")] <- 0
    predictors["y", "slope"] <- 0
  }
  rounds <- if (study == "trial") 1 else 5
  fit <- mice::mice(wide, m, method, predictors, maxit = rounds, printFlag = FALSE)
  filled <- mice::complete(fit, "long")
  for (name in setdiff(names(table), names(filled))) filled[[name]] <- table[[name]]
  filled[names(table)]
}

with_jomo <- function(table) {
  first <- switch(study,
    trial = list(X = stats::model.matrix(~ factor(time) * (arm + baseline), table), Z = cbind(1, table$time)),
    cohort = list(
      X = stats::model.matrix(~ time * age, table), Z = cbind(1, table$time),
      Y2 = table["exposure"], X2 = cbind(1, table$age)
    ),
    centres = list(X = cbind(1, table$x, stats::ave(table$x, table$site)), Y2 = table["volume"])
  )
  chain <- if (length(arguments) > 4) list(nburn = 500, nbetween = 100)
  filled <- do.call(jomo::jomo, c(first, chain, list(Y = table["y"], clus = table[1], nimp = m, output = 0)))
  stacked <- table[rep(seq_len(nrow(table)), m), ]
  for (name in c("y", names(first$Y2))) stacked[[name]] <- filled[filled$Imputation > 0, name]
  stacked
}

on_observed_rows <- function(table) {
  formula <- switch(study,
    trial = y ~ relevel(factor(time), "6") * (arm + baseline) + (time | id),
    cohort = y ~ time * exposure + (time | id),
    centres = y ~ volume + x + stats::ave(x, site) + (1 | site)
  )
  term <- c(trial = "arm", cohort = "time:exposure", centres = "volume")[[study]]
  fit <- lme4::lmer(formula, table)
  estimate <- stats::coef(summary(fit))[term, ]
  data.frame(value = estimate[[1]], variance = estimate[[2]]^2, df = lme4::ngrps(fit)[[1]] - 3)
}

run <- switch(arguments[2], "2l.pan" = with_mice, jomo = with_jomo, lmer = on_observed_rows)
set.seed(1)
for (file in list.files(arguments[4], "csv$", full.names = TRUE)) {
  table <- utils::read.csv(file)
  spent <- system.time(utils::capture.output(result <- suppressMessages(suppressWarnings(run(table)))))
  utils::write.csv(cbind(result, seconds = sum(spent[1:2])), paste0(file, ".out"), row.names = FALSE)
}

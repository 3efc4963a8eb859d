# Fits ranger once for each row of parameters.csv, in the given directory. Prints the seconds.
setwd(commandArgs(TRUE)[1])
read_doubles <- function(name) readBin(name, "double", file.size(name) / 8)
parameters <- read.csv("parameters.csv")
y <- read_doubles("y")
x <- matrix(read_doubles("x"), length(y), byrow = TRUE)
x_test <- matrix(read_doubles("x_test"), ncol = ncol(x), byrow = TRUE)
colnames(x) <- colnames(x_test) <- paste0("x", seq_len(ncol(x)))
if (parameters$classification[1]) y <- factor(y)
invisible(loadNamespace("ranger"))

seconds <- system.time(for (i in seq_len(nrow(parameters))) {
  fit <- do.call(ranger::ranger, c(list(x = quote(x), y = quote(y), verbose = FALSE), parameters[i, ]))
})[["elapsed"]]
writeBin(as.numeric(as.character(predict(fit, x_test, verbose = FALSE)$predictions)), "predictions")
cat(seconds)

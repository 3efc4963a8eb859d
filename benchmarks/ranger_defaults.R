# Fits ranger at its defaults on train.csv in the given directory, and predicts test.csv.
arguments <- commandArgs(TRUE)
setwd(arguments[1])
train <- read.csv("train.csv", stringsAsFactors = TRUE)
test <- read.csv("test.csv", stringsAsFactors = TRUE)
fit <- ranger::ranger(
  y ~ ., train, num.trees = as.integer(arguments[2]), probability = is.factor(train$y),
  respect.unordered.factors = "order", seed = 1, verbose = FALSE
)
write.csv(predict(fit, test)$predictions, "predictions.csv", row.names = FALSE)

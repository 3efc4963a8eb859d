"""The ensemble: growing trees in batches, OOB scoring, parameter selection and prediction."""

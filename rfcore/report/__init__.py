"""The report on a user's table, as notebooks/your-data.ipynb runs it.

problem.py      features, target and split, with options.py, splits.py and budget.py
evaluation.py   a problem's test score and verdict, with training.py and metrics.py
conclusions.py  which evaluations to report, with dependence.py and features.py
analysis.py     all results as one record; tables.py and facts.py derive from it
page.py         that record as text and HTML, with templates/, figures.py and privacy.py
model.py        saves the model, and scores new files
"""

"""Notebook infrastructure: execution with papermill, display helpers, HTML pages, output files."""

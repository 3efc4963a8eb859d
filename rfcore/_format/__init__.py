"""The file format. Its field names are fixed, and independent of those in the code."""

"""The compiled code: the only package that imports numba.

`grow` builds a tree from a `sample` of the rows, and calls `split` for each node's best split.
`predict` traverses fitted trees. `layout` defines the data structures that they share.
"""

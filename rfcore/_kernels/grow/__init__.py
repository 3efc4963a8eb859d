"""Growing one tree: order its categories, split its nodes, prune it, and pack it."""

"""Tree traversal, and the predictions and explanations that are built on it."""

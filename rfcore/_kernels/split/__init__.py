"""Finding and making the best split of one node. Start at `choose.choose_split`."""

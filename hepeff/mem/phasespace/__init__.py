"""Changes of variables that flatten the peaks of a decay tree, and their Jacobians."""

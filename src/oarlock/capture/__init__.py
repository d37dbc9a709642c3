"""`to_static`: turns Python functions into graphs, and knows when a graph is stale. Internal."""

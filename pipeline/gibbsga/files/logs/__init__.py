"""Other optimisers' logs: from files and arrays to tables, and from tables to runs."""

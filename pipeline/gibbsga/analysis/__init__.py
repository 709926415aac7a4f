"""From runs to averages, fits, tables, figures and the report."""

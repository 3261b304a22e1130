"""The papers' ablations and comparisons, and the report that sets models side by side."""

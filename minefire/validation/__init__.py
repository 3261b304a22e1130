"""Great Expectations suites and the data report."""

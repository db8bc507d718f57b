"""jsonlake beside stock PostgreSQL and DuckDB. docs/benchmarks.md gives the method."""

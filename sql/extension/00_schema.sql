\echo Use "CREATE EXTENSION jsonlake" to load this file. \quit

-- Each function checks its caller's rights on the objects that it touches.
GRANT USAGE ON SCHEMA jsonlake TO PUBLIC;


-- Three sources of changes to customers, each in the order of its dates. One value in ten is set to NULL.
-- Each pass over the keys falls in 90 days of its own, so that a source has at most one row for a key and date.
CREATE FUNCTION changes(seed integer) RETURNS TABLE (id integer, effective_date date, a integer, b integer)
LANGUAGE sql AS $$
    SELECT n % :keys, date '2020-01-01' + n / :keys * 90 + (hash & 1023)::integer % 90,
           nullif((hash >> 10 & 1023) % 10, 0) * (hash >> 20 & 63), nullif((hash >> 26 & 1023) % 10, 0) * (hash >> 36 & 1023)
    FROM (SELECT n, hashint4extended(n, seed) AS hash FROM generate_series(0, :rows - 1) n) numbers
    ORDER BY 2, hash
$$;

CREATE TABLE addresses AS SELECT id, effective_date, 'City number ' || a AS city, b AS zip FROM changes(1);
CREATE TABLE plans AS SELECT id, effective_date, 'plan-' || a AS plan, b * 0.25 AS price FROM changes(2);
CREATE TABLE ratings AS SELECT id, effective_date, 'S' || a AS segment, b AS score FROM changes(3);

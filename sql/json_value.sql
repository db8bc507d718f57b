\pset null '(null)'
\set VERBOSITY sqlstate
SET DateStyle = 'ISO';
SET TimeZone = 'UTC';

SELECT path, jsonlake.json_value(d, path) AS text, jsonlake.json_value(d, path, NULL::integer) AS integer,
       jsonlake.json_value(d, path, NULL::varchar(3)) AS short, jsonlake.json_value(d, path, NULL::jsonb) AS jsonb
FROM CAST('{"n": 12, "f": 1.50, "s": "text", "t": true, "z": null, "a": [1, 2]}' AS jsonb) AS d,
     unnest('{$.n, $.f, $.s, $.t, $.z, $.a, $.a[*], $.a[last], $.none, strict $.none, $.a.size(), $.n / 0, NULL}'
            ::jsonpath[]) AS path;

SELECT jsonlake.json_value(NULL, '$') AS text, jsonlake.json_value(NULL, '$', 0) AS typed,
       jsonlake.json_value(result_type => NULL::numeric(4,1), path => '$', document => '1.25') AS named;

-- The text form depends on no setting, so it can be indexed.
CREATE TEMP TABLE people (data jsonb);
CREATE UNIQUE INDEX ON people (jsonlake.json_value(data, '$.name'));
INSERT INTO people VALUES ('{"name": "Ada"}'), ('{"name": "Ada"}');

SELECT jsonlake.json_value(d, '$.datetime()') AS immutable, jsonlake.json_value(d, '$.datetime()', NULL::text) AS stable
FROM CAST('"2024-01-02 03:04:05+02"' AS jsonb) AS d;
SELECT jsonlake.json_value('"2024-01-02"', '$.datetime() < "2024-01-03 00:00:00+02".datetime()');
SELECT jsonlake.json_value('"2024-01-02"', '$.datetime() < "2024-01-03 00:00:00+02".datetime()', NULL::boolean);

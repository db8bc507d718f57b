-- Stable, because the input of dates and times depends on settings. Not strict, because "columns" may be NULL.
CREATE FUNCTION jsonlake.json_table(document jsonb, row_path jsonpath, columns text DEFAULT NULL, vars jsonb DEFAULT '{}')
RETURNS SETOF record
LANGUAGE c STABLE PARALLEL SAFE COST 100 ROWS 20
AS 'MODULE_PATHNAME', 'jsonlake_json_table';

COMMENT ON FUNCTION jsonlake.json_table(jsonb, jsonpath, text, jsonb) IS
    'one row for each item that a path selects, with columns as in the COLUMNS clause of JSON_TABLE';

-- Immutable, because this form keeps dates and times in ISO 8601 and refuses to use the session's time zone.
CREATE FUNCTION jsonlake.json_value(document jsonb, path jsonpath)
RETURNS text
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 2
AS 'MODULE_PATHNAME', 'jsonlake_json_value';

COMMENT ON FUNCTION jsonlake.json_value(jsonb, jsonpath) IS
    'the one scalar that a path selects, as text, or else NULL';

CREATE FUNCTION jsonlake.json_value(document jsonb, path jsonpath, result_type anyelement)
RETURNS anyelement
LANGUAGE c STABLE PARALLEL SAFE COST 2
AS 'MODULE_PATHNAME', 'jsonlake_json_value_typed';

COMMENT ON FUNCTION jsonlake.json_value(jsonb, jsonpath, anyelement) IS
    'the one scalar that a path selects, in the type of the third argument, or else NULL';


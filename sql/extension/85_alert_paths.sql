-- Alerts keep paths as text, in the spelling of data_guide.

CREATE FUNCTION jsonlake.path_steps(path text) RETURNS text[]
LANGUAGE sql IMMUTABLE STRICT RETURN ARRAY(
    SELECT step[1] FROM regexp_matches(path, E'\\[\\*\\]|\\.(?:\\*|\\w+|"(?:[^"\\\\]|\\\\.)*")', 'g') step);
COMMENT ON FUNCTION jsonlake.path_steps IS 'internal: the members and wildcards of a path';

CREATE FUNCTION jsonlake.parent_path(path text) RETURNS text
LANGUAGE sql IMMUTABLE RETURN '$' || array_to_string(trim_array(NULLIF(jsonlake.path_steps(path), '{}'), 1), '');
COMMENT ON FUNCTION jsonlake.parent_path IS 'internal: a path without its last step';

CREATE FUNCTION jsonlake.is_within(path text, ancestor text) RETURNS boolean
LANGUAGE sql IMMUTABLE RETURN starts_with(path || '.', ancestor || '.') OR starts_with(path, ancestor || '[');
COMMENT ON FUNCTION jsonlake.is_within IS 'internal: whether a path is another, or lies below it';

CREATE FUNCTION jsonlake.watched_path(path jsonpath) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    steps text[] := jsonlake.path_steps(path::text);
BEGIN
    IF '$' || array_to_string(steps, '') <> path::text THEN
        RAISE invalid_parameter_value USING MESSAGE = format('an alert cannot watch the path %s', path),
              HINT = 'Write it as jsonlake.data_guide does, such as $.lines[*].price, or use a condition.';
    END IF;
    RETURN '$' || array_to_string(
        ARRAY(SELECT regexp_replace(step, '^[.]"([A-Za-z_][A-Za-z0-9_]*)"$', E'.\\1') FROM unnest(steps) step), '');
END
$$;
COMMENT ON FUNCTION jsonlake.watched_path IS 'internal: a path of plain steps, without needless quotes';

-- By the text of each view, with that of the views that it reads. This may name too many, but finds a path however a
-- view spells it: with operators, in a COLUMNS clause, or as the name of a column.
CREATE FUNCTION jsonlake.views_reading(collection regclass, path text) RETURNS text[]
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN ARRAY(
        WITH RECURSIVE readers(relation, definition) AS (
            SELECT collection::oid, '' COLLATE "C"
            UNION
            SELECT rule.ev_class, r.definition || pg_get_viewdef(rule.ev_class)
            FROM readers r
            JOIN pg_depend d ON (d.refclassid, d.refobjid) = ('pg_class'::regclass, r.relation)
                            AND d.classid = 'pg_rewrite'::regclass
            JOIN pg_rewrite rule ON rule.oid = d.objid AND rule.ev_type = '1' AND rule.ev_class <> r.relation)
        CYCLE relation SET is_cycle USING visited,
        affected AS (
            SELECT r.relation FROM readers r
            WHERE r.relation <> collection AND NOT r.is_cycle AND NOT EXISTS (
                SELECT FROM regexp_matches(path, E'\\w+', 'g') word WHERE r.definition !~ (E'\\m' || word[1] || E'\\M')))
        SELECT a.relation::regclass::text FROM affected a
        UNION
        SELECT m.name::text FROM jsonlake.materialized_views m WHERE m.view IN (TABLE affected)
        ORDER BY 1);
END
$$;
COMMENT ON FUNCTION jsonlake.views_reading IS
    'internal: the views and materialized views that name a path of a collection';


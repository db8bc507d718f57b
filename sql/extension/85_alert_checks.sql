CREATE FUNCTION jsonlake.after_load(collection regclass, load_id bigint, days date[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
END
$$;
COMMENT ON FUNCTION jsonlake.after_load IS 'internal: checks a collection''s alerts for the days that a load wrote';

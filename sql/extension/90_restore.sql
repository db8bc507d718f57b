-- A restore leaves out the rows of tables that are missing.
CREATE FUNCTION jsonlake.skip_row() RETURNS trigger
LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
COMMENT ON FUNCTION jsonlake.skip_row IS 'internal: keeps a row from being inserted';

DO $$
DECLARE
    reference record;
BEGIN
    FOR reference IN
        SELECT c.oid::regclass AS relation, a.attname FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid
        WHERE c.relkind = 'r' AND a.atttypid = 'jsonlake.table_reference'::regtype
    LOOP
        EXECUTE format('CREATE TRIGGER skip_missing_table BEFORE INSERT ON %1$s
                        FOR EACH ROW WHEN (NEW.%2$I = 0) EXECUTE FUNCTION jsonlake.skip_row();
                        ALTER TABLE %1$s ENABLE ALWAYS TRIGGER skip_missing_table',
                       reference.relation, reference.attname);
    END LOOP;
END
$$;

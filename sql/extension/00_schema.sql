\echo Use "CREATE EXTENSION jsonlake" to load this file. \quit

-- Until the end of this script, whose names must not find what the schema held before.
SET LOCAL search_path = pg_catalog, pg_temp;

-- Its owner could replace the functions that are called with a superuser's rights.
DO $$
BEGIN
    IF NOT (SELECT r.rolsuper FROM pg_namespace n JOIN pg_roles r ON r.oid = n.nspowner WHERE n.nspname = 'jsonlake') THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = 'schema "jsonlake" is not owned by a superuser',
              HINT = 'Drop or rename the schema. The extension makes its own.';
    END IF;
END
$$;

-- Each function checks its caller's rights on the objects that it touches.
GRANT USAGE ON SCHEMA jsonlake TO PUBLIC;


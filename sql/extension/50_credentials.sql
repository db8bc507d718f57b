-- Credentials: a server stands for a location, and its user mappings hold the keys.

CREATE FUNCTION jsonlake.validate_options(options text[], catalog oid) RETURNS void
    LANGUAGE c STRICT
    AS 'MODULE_PATHNAME', 'jsonlake_validate_options';
COMMENT ON FUNCTION jsonlake.validate_options(text[], oid) IS
    'internal: checks the options of jsonlake servers and user mappings';

-- USAGE is granted to no one: whoever may create a server may send requests to any address.
CREATE FOREIGN DATA WRAPPER jsonlake VALIDATOR jsonlake.validate_options;
COMMENT ON FOREIGN DATA WRAPPER jsonlake IS 'locations that jsonlake may read or write, and their credentials';

CREATE FUNCTION jsonlake.redact(text text) RETURNS text
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE
    AS 'MODULE_PATHNAME', 'jsonlake_redact';
COMMENT ON FUNCTION jsonlake.redact(text) IS 'masks the secrets in a location or a statement, as in the server''s log';


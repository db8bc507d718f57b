CREATE TABLE jsonlake.retention_policies (
    collection regclass PRIMARY KEY,
    keep interval NOT NULL,
    archive_to text,
    credential text,
    owner regrole NOT NULL);
COMMENT ON TABLE jsonlake.retention_policies IS 'how long each collection keeps its days, and where it archives them';
SELECT pg_extension_config_dump('jsonlake.retention_policies', 'WHERE owner IN (SELECT oid FROM pg_catalog.pg_roles)');

ALTER TABLE jsonlake.retention_policies ENABLE ROW LEVEL SECURITY;
CREATE POLICY readers ON jsonlake.retention_policies FOR SELECT USING (has_table_privilege(collection, 'SELECT'));
CREATE POLICY owners ON jsonlake.retention_policies USING (pg_has_role(jsonlake.table_owner(collection), 'USAGE'))
    WITH CHECK (pg_has_role(jsonlake.table_owner(collection), 'USAGE') AND jsonlake.may_act_as(owner));
GRANT SELECT, INSERT, DELETE ON jsonlake.retention_policies TO PUBLIC;

CREATE FUNCTION jsonlake.set_retention(
    collection regclass, keep interval, archive_to text DEFAULT NULL, credential text DEFAULT NULL)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM jsonlake.require_rights(collection, '{OWNER}'), jsonlake.require_no_secret(archive_to);
    -- The literal '90' means 90 seconds.
    IF keep < '1 day' THEN
        RAISE invalid_parameter_value USING MESSAGE = 'keep must be at least one day',
              HINT = 'Give a unit, as in ''90 days''.';
    END IF;
    DELETE FROM jsonlake.retention_policies p WHERE p.collection = set_retention.collection;
    IF keep IS NULL THEN
        RETURN;
    END IF;

    IF archive_to IS NOT NULL THEN
        PERFORM jsonlake.require_archivable(collection);
        -- This writes nothing, but a location that the role may not write to shows now, and not months later.
        PERFORM FROM jsonlake.export(collection, archive_to, '9999-12-31', '9999-12-31', credential => credential);
    END IF;
    INSERT INTO jsonlake.retention_policies VALUES (collection, keep, archive_to, credential, jsonlake.acting_role());
END
$$;
COMMENT ON FUNCTION jsonlake.set_retention IS 'sets how long maintain() keeps a collection''s days; NULL is for ever';


CREATE TABLE jsonlake.retention_policies (
    collection jsonlake.table_reference PRIMARY KEY,
    -- Maintenance subtracts it from a day, and an overflow there would stop that of all collections.
    keep interval NOT NULL CONSTRAINT keep_above_0_under_2000_years
        CHECK (date '2001-01-01' - keep > '0001-01-01' AND date '9999-12-31' - keep < '9999-12-31'),
    archive_to text,
    credential text,
    owner regrole NOT NULL);
-- Files do not say which collection they are of.
CREATE UNIQUE INDEX each_collection_needs_its_own_archive ON jsonlake.retention_policies (rtrim(archive_to, '/'));
COMMENT ON TABLE jsonlake.retention_policies IS 'how long each collection keeps its days, and where it archives them';
SELECT pg_extension_config_dump('jsonlake.retention_policies', 'WHERE owner IN (SELECT oid FROM pg_catalog.pg_roles)');

ALTER TABLE jsonlake.retention_policies ENABLE ROW LEVEL SECURITY;
CREATE POLICY readers ON jsonlake.retention_policies FOR SELECT
    USING (has_table_privilege(collection, 'SELECT') OR pg_has_role(jsonlake.table_owner(collection), 'MEMBER'));
CREATE POLICY owners ON jsonlake.retention_policies FOR INSERT
    WITH CHECK (pg_has_role(jsonlake.table_owner(collection), 'USAGE') AND jsonlake.may_act_as(owner));
GRANT SELECT, INSERT ON jsonlake.retention_policies TO PUBLIC;

CREATE FUNCTION jsonlake.delete_retention(collection regclass) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'jsonlake_delete_retention';
COMMENT ON FUNCTION jsonlake.delete_retention IS 'internal: removes the policy of a collection that the caller owns';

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
    PERFORM jsonlake.delete_retention(collection);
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

CREATE FUNCTION jsonlake.expired_partitions(collection regclass, today date) RETURNS regclass[]
LANGUAGE sql STABLE RETURN ARRAY(
    SELECT r.partition FROM jsonlake.retention_policies p, jsonlake.partition_ranges(p.collection) r
    WHERE p.collection = expired_partitions.collection AND r.last_day < today - p.keep);
COMMENT ON FUNCTION jsonlake.expired_partitions IS 'internal: the partitions that a collection''s policy does not keep';

-- Maintenance may have planned this hours ago, so the policy and the partition are looked at again.
CREATE FUNCTION jsonlake.retire_if_expired(collection regclass, partition regclass, today date, patience interval)
RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM jsonlake.require_rights(collection, '{OWNER}');
    RETURN (SELECT coalesce('archived to ' || NULLIF(array_to_string(r.files, ', '), ''), 'dropped')
            FROM (SELECT * FROM jsonlake.retention_policies p
                  WHERE p.collection = retire_if_expired.collection AND p.owner = jsonlake.acting_role()
                    AND partition = ANY (jsonlake.expired_partitions(p.collection, today)) LIMIT 1) p,
                 jsonlake.retire_partitions(p.collection, ARRAY[partition], p.archive_to, p.credential, patience) r);
END
$$;
COMMENT ON FUNCTION jsonlake.retire_if_expired IS 'internal: applies the caller''s policy to a partition, and says how';


-- A later table may get a dropped collection's OID, and must not get its retention with it.
CREATE FUNCTION jsonlake.forget_dropped_collections() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    dropped oid[] := ARRAY(SELECT objid FROM pg_event_trigger_dropped_objects()
                           WHERE object_type = 'table' AND NOT is_temporary);
BEGIN
    IF dropped <> '{}' THEN
        DELETE FROM jsonlake.job_definitions WHERE collection = ANY (dropped);
        DELETE FROM jsonlake.retention_policies WHERE collection = ANY (dropped);
        DELETE FROM jsonlake.alert_rules WHERE collection = ANY (dropped);
        DELETE FROM jsonlake.alert_events WHERE collection = ANY (dropped);
        DELETE FROM jsonlake.day_profiles WHERE collection = ANY (dropped);
        DELETE FROM jsonlake.maintenance_log WHERE collection = ANY (dropped);
    END IF;
END
$$;
COMMENT ON FUNCTION jsonlake.forget_dropped_collections IS
    'internal: removes the jobs, policy, alerts and logs of dropped tables';
REVOKE EXECUTE ON FUNCTION jsonlake.forget_dropped_collections FROM PUBLIC;

CREATE EVENT TRIGGER jsonlake_forget_dropped_collections ON sql_drop
EXECUTE FUNCTION jsonlake.forget_dropped_collections();
ALTER EVENT TRIGGER jsonlake_forget_dropped_collections ENABLE ALWAYS;


-- The extension's tables name a collection with this type. It is a regclass that reads the name of a missing table as
-- zero, where regclass would fail the restore of all collections' rows for one that the dump has left out.
CREATE TYPE jsonlake.table_reference;

CREATE FUNCTION jsonlake.table_reference_in(cstring) RETURNS jsonlake.table_reference
LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'jsonlake_table_reference_in';
COMMENT ON FUNCTION jsonlake.table_reference_in IS 'internal: the text input of table_reference';

CREATE FUNCTION jsonlake.table_reference_out(jsonlake.table_reference) RETURNS cstring
LANGUAGE internal STABLE STRICT PARALLEL SAFE AS 'regclassout';
COMMENT ON FUNCTION jsonlake.table_reference_out IS 'internal: the text output of table_reference';

CREATE FUNCTION jsonlake.table_reference_receive(internal) RETURNS jsonlake.table_reference
LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE AS 'regclassrecv';
COMMENT ON FUNCTION jsonlake.table_reference_receive IS 'internal: the binary input of table_reference';

CREATE FUNCTION jsonlake.table_reference_send(jsonlake.table_reference) RETURNS bytea
LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE AS 'regclasssend';
COMMENT ON FUNCTION jsonlake.table_reference_send IS 'internal: the binary output of table_reference';

CREATE TYPE jsonlake.table_reference (
    INPUT = jsonlake.table_reference_in, OUTPUT = jsonlake.table_reference_out,
    RECEIVE = jsonlake.table_reference_receive, SEND = jsonlake.table_reference_send, LIKE = regclass, CATEGORY = 'N');
COMMENT ON TYPE jsonlake.table_reference IS 'internal: a regclass that can be restored where its table is missing';

-- Like regclass, it takes its operators from oid.
CREATE CAST (jsonlake.table_reference AS oid) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (jsonlake.table_reference AS regclass) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (regclass AS jsonlake.table_reference) WITHOUT FUNCTION AS ASSIGNMENT;


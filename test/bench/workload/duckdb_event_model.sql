-- event_model.sql for DuckDB, in typed nested columns.
CREATE TABLE event_collection (
    document_date date,
    "timestamp" timestamp, trace_id text, service text, region text, host text,
    request  struct(method text, path text, protocol text),
    response struct(status int, bytes int, duration_ms double),
    client   struct(ip text, country text, agent text),
    user_id  text,
    error    struct(message text, retryable boolean)
);

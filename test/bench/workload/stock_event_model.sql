-- event_model.sql for PostgreSQL alone. Events get no id, which favours this table.
CREATE TABLE event_collection (document_date date, data jsonb COMPRESSION lz4);

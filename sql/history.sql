SET DateStyle = ISO;
\set SHOW_CONTEXT never
CREATE DOMAIN required AS text NOT NULL;
CREATE TABLE addresses (id integer, effective_date date, city required, "Post Code" char(4) COLLATE "C", note text);
CREATE TABLE plans (id integer, since date, plan text, note text);
INSERT INTO addresses VALUES (1, '2024-01-10', 'Oslo', '0150'), (1, '2024-03-01', 'Bergen', NULL);
INSERT INTO plans VALUES (1, '2024-01-01', 'free'), (1, '2024-03-01', 'paid'), (1, '2024-04-01', NULL), (2, '2024-02-01', 'free');

SELECT jsonlake.create_history_view('customers', 'id', ARRAY['addresses', 'plans'], 'effective_date, since',
                                    attributes => 'city, "Post Code", PLAN', defaults => '{"Post Code": "none"}');
\d customers
SELECT * FROM customers ORDER BY id, valid_from;

-- An existing history may lack attributes. Key 1 has changes that came late, and key 3 has ended.
CREATE TABLE past (id integer, valid_from date, valid_to date, city text, plan text);
INSERT INTO past VALUES (1, '2023-01-01', '2024-02-01', 'Rome', 'trial'), (1, '2024-02-01', NULL, 'Rome', 'gift'),
                        (3, '2023-01-01', '2023-06-01', 'Pisa', NULL);
SELECT jsonlake.create_history_view('continued', 'id', ARRAY['addresses', 'plans'], 'effective_date, since',
                                    'city, "Post Code", plan', history => 'past', defaults => '{"city": "?", "plan": "?"}');
SELECT * FROM continued ORDER BY id, valid_from;

-- Dates and timestamps mix, and a source may bring dates only.
CREATE TABLE visits (id integer, at timestamp);
INSERT INTO visits VALUES (2, '2024-02-01 10:00');
SELECT jsonlake.create_history_view('visited', 'id', ARRAY['visits', 'plans'], 'at, since');
SELECT * FROM visited WHERE id = 2;

-- A repeated row does no harm, but there is no telling which of two different ones is right.
INSERT INTO plans VALUES (2, '2024-02-01', 'free');
SELECT count(*) FROM customers WHERE id = 2;
INSERT INTO plans VALUES (2, '2024-02-01', 'paid'), (4, NULL, 'paid');
SELECT * FROM customers WHERE id = 2;
SELECT * FROM customers WHERE id = 4;

SELECT jsonlake.create_history_view('bad', 'id', ARRAY['addresses', 'plans'], 'effective_date, since');
SELECT jsonlake.create_history_view('bad', 'id', ARRAY['addresses', 'plans']);
SELECT jsonlake.create_history_view('bad', 'key', ARRAY['addresses']);
SELECT jsonlake.create_history_view('bad', 'id', ARRAY['addresses'], 'city');
SELECT jsonlake.create_history_view('bad', 'id', ARRAY['addresses'], 'a, b');
SELECT jsonlake.create_history_view('bad', 'id', ARRAY['addresses'], defaults => '{"town": "x"}');
SELECT jsonlake.create_history_view('bad', 'id', ARRAY['addresses'], defaults => '{"Post Code": "too long"}');
SELECT jsonlake.create_history_view('bad', 'id', ARRAY['addresses'], history => 'plans');
SELECT jsonlake.create_history_view('bad', 'id', '{}');
SELECT * FROM jsonlake.history_rows(ROW(1), ROW(1, 1, 'x'::text), ARRAY[ROW(1, 'plans'::regclass, 2, 5)])
    AS h(valid_from integer, valid_to integer, v text);

SET client_min_messages = warning;
DROP TABLE addresses, plans, past, visits CASCADE;
DROP DOMAIN required;

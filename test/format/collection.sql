-- The collection that `make freeze-format` stores. Each member is there for the encoding that it is named after.
CREATE TABLE expected (_id text, data jsonb);

INSERT INTO expected
SELECT id, jsonb_strip_nulls(jsonb_build_object(
    '_id', id,
    'day', CASE WHEN n <= 700 THEN '2024-09-01' ELSE '2024-09-02' END,
    'constant', 7,
    'packed', hashint4(n) % 1000,
    'packed_64_bits', hashint8extended(n, 0) / 10,
    'runs', n / 100 % 2 * 100000,
    'differences', 1000000 + 1000 * n + n % 3,
    'runs_of_differences', CASE WHEN n % 400 < 200 THEN n % 400 ELSE n % 400 * 5000 END,
    'scales', round(n / 7.0, n % 4),
    'split_decimals', (n * 0.1::float8 + 0.2)::text::numeric,
    'raw_number', CASE WHEN n % 50 = 0 THEN 10::numeric ^ 30 + n END,
    'dictionary', (ARRAY['north', 'süd', '東'])[1 + n % 3],
    'dictionary_that_stops', CASE WHEN n <= 3 THEN 'same' ELSE 'word ' || n * n END,
    'plain_text', CASE WHEN n % 350 = 1 THEN 'rare' || n END,
    'zstd', repeat('a sentence ', n % 5) || n,
    'decimal_digits', to_char(timestamp '2024-09-01' + n * interval '61 s', 'YYYY-MM-DD"T"HH24:MI:SS'),
    'hex_digits_with_bloom_filter', md5(n::text),
    'parents', CASE WHEN n % 3 = 0 THEN jsonb_build_object('inner', n) END,
    'lines', (SELECT jsonb_agg(jsonb_build_object('line', line, 'amount', line * 1.25)) FROM generate_series(1, n % 9) line),
    'member_lists', jsonb_build_object('key' || n % 150, n, 'key' || n % 7, true),
    'deep_remainder', CASE WHEN n % 300 = 0 THEN (repeat('{"a":', 70) || n || repeat('}', 70))::jsonb END,
    'deep_raw', CASE WHEN n % 300 = 0 THEN (repeat('[', 70) || n || repeat(']', 70))::jsonb END))
    || jsonb_build_object('tags', '[null, false, true, 1.50, "text", {}, [], [[1], 2]]'::jsonb -> n % 8)
FROM generate_series(1, 900) n, lpad(n::text, 4, '0') id;

SELECT jsonlake.create_collection('documents', '$.day', cluster_by => '{$.differences}');
CREATE VIEW lines AS
SELECT _id, document_date, line.*
FROM documents, jsonlake.json_table(data, 'strict $.lines[*]') AS line(line int, amount numeric);
SELECT jsonlake.materialize('lines', 'stored_lines');

INSERT INTO documents (data) SELECT data FROM expected;
SELECT jsonlake.compact('documents', '2024-09-01');

-- The second day gets an inline document, and a deleted one that its segment still holds.
UPDATE documents SET data = data || '{"inline": true}' WHERE _id = '0850';
UPDATE expected SET data = data || '{"inline": true}' WHERE _id = '0850';
DELETE FROM documents WHERE _id = '0851';
DELETE FROM expected WHERE _id = '0851';

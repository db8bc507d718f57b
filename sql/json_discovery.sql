SET DateStyle = ISO;
SELECT jsonlake.create_collection('orders', date_path => '$.placed');
SELECT * FROM jsonlake.create_views('orders', 'order');
INSERT INTO orders (data) VALUES
    ('{"_id": "o1", "placed": "2024-01-01", "customer": {"firstName": "Ada"}, "labels": {"gift": "yes"},
       "lines": [{"sku": "A", "price": 1.50, "tags": ["new", "red"]}, {"sku": "BB", "price": 2}]}'),
    ('{"_id": "o2", "placed": "2024-01-03", "customer": {"firstName": null}, "lines": [], "paid": true, "notes": []}');

SELECT * FROM jsonlake.data_guide('orders');
SELECT path, frequency FROM jsonlake.data_guide('orders', last_day => '2024-01-02', maps => '{$.labels.*}');

-- A dry run gives the statements and makes nothing.
\pset format unaligned
\pset tuples_only on
SELECT sql FROM jsonlake.create_views('orders', 'sale', maps => '{$.labels.*}', materialize => true, dry_run => true);
\pset format aligned
\pset tuples_only off
SELECT to_regclass('sale');

SELECT view, path FROM jsonlake.create_views('orders', 'sale');
SELECT * FROM sale ORDER BY _id;
SELECT * FROM sale_lines LEFT JOIN sale_lines_tags USING (document_date, _id, lines_ordinal) ORDER BY 3, tags_ordinal;

SELECT view, path FROM jsonlake.create_views('orders', 'usual', min_frequency => 0.6);
SELECT * FROM usual ORDER BY _id;

\set SHOW_CONTEXT never
SELECT view FROM jsonlake.create_views('orders', 'sale');
SELECT view FROM jsonlake.create_views('orders', 'other', min_frequency => 50);
SELECT view FROM jsonlake.create_views('orders', 'other', max_columns => 0);
SELECT view FROM jsonlake.create_views('orders', NULL);
SELECT view FROM jsonlake.create_views('orders', 'other', maps => '{$.lables.*}');
SELECT view FROM jsonlake.create_views('orders', 'other', maps => '{$.labels}');
SELECT view FROM jsonlake.create_views('orders', 'other', maps => '{$.lines.*}');
SELECT view FROM jsonlake.create_views('orders', 'other', maps => '{$.labels.*,$.labels.owner}');
SELECT * FROM jsonlake.data_guide('pg_class');

SET client_min_messages = warning;
DROP TABLE orders CASCADE;

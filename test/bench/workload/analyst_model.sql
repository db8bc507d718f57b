-- The dimension tables and prepared statements of analyst_queries.sql.

CREATE TABLE product (product_code text PRIMARY KEY, category text, brand text, unit_cost numeric);
INSERT INTO product
SELECT 'P' || lpad(n::text, 4, '0'), 'Category ' || n % 12, 'Brand ' || n % 85, 5 + n % 40
FROM generate_series(1, 2000) AS n;

CREATE TABLE currency (currency_code text PRIMARY KEY, region text, euro_rate numeric);
INSERT INTO currency VALUES
    ('EUR', 'Europe', 1), ('GBP', 'Europe', 1.19), ('CHF', 'Europe', 1.07), ('USD', 'Americas', 0.90),
    ('JPY', 'Asia', 0.0062);

CREATE TABLE calendar (day date PRIMARY KEY, year integer, quarter integer, weekday text);
INSERT INTO calendar
SELECT day, extract(year FROM day), extract(quarter FROM day), to_char(day, 'Dy')
FROM generate_series(timestamp '2023-01-01', '2025-12-31', '1 day') AS day;

ANALYZE product, currency, calendar;

PREPARE product_sales(text, date, date) AS
SELECT document_date, currency_iso_code, sum(line_quantity), sum(line_net_amount)
FROM invoice_line_view
WHERE line_product_code = $1 AND document_date BETWEEN $2 AND $3
GROUP BY 1, 2 ORDER BY 1, 2;

PREPARE invoice_page(text[], numeric, integer, integer) AS
SELECT invoice_number, customer_name, due_date, total_net_amount
FROM invoice_view
WHERE currency_iso_code = ANY ($1) AND total_net_amount >= $2
ORDER BY total_net_amount DESC, invoice_number LIMIT $3 OFFSET $4;

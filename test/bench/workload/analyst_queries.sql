-- margin_by_category
SELECT p.category, c.region, round(sum(l.line_discount_amount * c.euro_rate), 2) AS revenue,
       sum(l.line_quantity * p.unit_cost) AS cost
FROM invoice_line_view l
JOIN product p ON p.product_code = l.line_product_code
JOIN currency c ON c.currency_code = l.currency_iso_code
GROUP BY p.category, c.region ORDER BY p.category, c.region;
-- brands_in_quarter
SELECT p.brand, count(DISTINCT l.invoice_number) AS invoices, sum(l.line_quantity) AS units
FROM invoice_line_view l
JOIN product p ON p.product_code = l.line_product_code
JOIN calendar d ON d.day = l.invoice_date
WHERE d.year = 2024 AND d.quarter = 3 AND p.category = 'Category 7'
GROUP BY p.brand ORDER BY units DESC, p.brand LIMIT 15;
-- tax_return
SELECT c.region, t.tax_code, count(*), round(sum(t.tax_amount * c.euro_rate), 2) AS tax
FROM invoice_tax_view t JOIN currency c ON c.currency_code = t.currency_iso_code
GROUP BY ROLLUP (c.region, t.tax_code) ORDER BY 1, 2;
-- best_sellers_by_currency
SELECT *
FROM (SELECT currency_iso_code, line_product_code, sum(line_net_amount) AS net,
             rank() OVER (PARTITION BY currency_iso_code ORDER BY sum(line_net_amount) DESC) AS place
      FROM invoice_line_view GROUP BY 1, 2) ranked
WHERE place <= 3 ORDER BY 1, place, 2;
-- cumulative_share
SELECT line_product_code, sum(line_base_amount) AS sales,
       round(100 * sum(sum(line_base_amount)) OVER (ORDER BY sum(line_base_amount) DESC)
                 / sum(sum(line_base_amount)) OVER (), 2) AS cumulative_pct
FROM invoice_line_view GROUP BY 1 ORDER BY sales DESC, 1 LIMIT 50;
-- seasonality
SELECT extract(isodow FROM invoice_creation_timestamp) AS weekday, extract(hour FROM invoice_creation_timestamp) AS hour,
       count(*), round(sum(total_net_amount) / avg(sum(total_net_amount)) OVER (), 3) AS seasonal_index
FROM invoice_view GROUP BY 1, 2 ORDER BY 1, 2;
-- amount_outliers
WITH usual AS (
    SELECT line_product_code, avg(line_base_amount) AS mean, stddev(line_base_amount) AS deviation
    FROM invoice_line_view GROUP BY 1)
SELECT l.invoice_number, l.line_number, l.line_base_amount, round((l.line_base_amount - u.mean) / u.deviation, 2) AS z
FROM invoice_line_view l JOIN usual u USING (line_product_code)
WHERE l.line_base_amount > u.mean + 2 * u.deviation AND u.deviation > 0
ORDER BY z DESC, 1, 2 LIMIT 20;
-- invoice_percentiles
SELECT currency_iso_code, percentile_cont(0.5) WITHIN GROUP (ORDER BY total_net_amount) AS median,
       percentile_cont(0.99) WITHIN GROUP (ORDER BY total_net_amount) AS p99
FROM invoice_view GROUP BY 1 ORDER BY 1;
-- basket_sizes
SELECT lines / 10 * 10 AS from_lines, count(*) AS invoices, round(avg(net), 2) AS average_net
FROM (SELECT invoice_number, count(*) AS lines, sum(line_net_amount) AS net FROM invoice_line_view GROUP BY 1) baskets
GROUP BY 1 ORDER BY 1;
-- discount_pivot
SELECT CAST(date_trunc('month', "source"."invoice_date") AS date) AS "month",
       CASE WHEN "source"."line_quantity" < 100 THEN 'retail' ELSE 'wholesale' END AS "channel",
       sum(CASE WHEN "source"."line_discount_pct" = 0 THEN "source"."line_net_amount" ELSE 0 END) AS "full_price",
       sum(CASE WHEN "source"."line_discount_pct" > 0 THEN "source"."line_net_amount" ELSE 0 END) AS "discounted"
FROM (SELECT * FROM "public"."invoice_line_view") AS "source"
WHERE "source"."invoice_date" >= DATE '2024-01-01' AND "source"."invoice_date" < DATE '2025-01-01'
GROUP BY 1, 2 ORDER BY 1 ASC, 2 ASC;
-- filter_list
SELECT DISTINCT line_product_code FROM invoice_line_view WHERE line_product_code IS NOT NULL ORDER BY 1 LIMIT 1000;
-- prepared_product_sales
EXECUTE product_sales('P0042', '2024-09-01', '2024-09-30');
-- prepared_invoice_page
EXECUTE invoice_page('{GBP,CHF}', 100000, 25, 25);
-- invoice_by_number
SELECT customer_name, line_number, line_product_code, line_quantity, line_net_amount, line_comment
FROM invoice_line_view WHERE invoice_number = :invoice_number ORDER BY line_number;

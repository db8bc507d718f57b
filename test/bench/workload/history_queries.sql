-- one_day
SELECT line_product_code, count(*), sum(line_base_amount) FROM invoice_line_view WHERE document_date = '2024-09-01' AND currency_iso_code = 'EUR' GROUP BY 1 ORDER BY 3 DESC, 1 LIMIT 10;
-- all_days
SELECT line_product_code, count(*), sum(line_base_amount) FROM invoice_line_view WHERE currency_iso_code = 'EUR' GROUP BY 1 ORDER BY 3 DESC, 1 LIMIT 10;

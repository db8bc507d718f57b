-- model.sql for DuckDB, in typed nested columns. Amounts are doubles, and there is no key to maintain.
CREATE TABLE invoice_collection (
    _id uuid DEFAULT uuid(),
    document_date date,
    inserted_timestamp timestamp DEFAULT now(),
    detail    struct(document_id text, invoice_number text, purchase_order text, contract_number text,
                     currency_code text, invoice_date date, due_date date, created_timestamp timestamp),
    customer  struct(customer_number text, name text,
                     addresses struct(address_type text, contact_name text, address_detail text, zip_code text,
                                      city_name text, country_name text)[]),
    total     struct(base_amount double, discount_amount double, tax_amount double, net_amount double),
    tax_lines struct(tax_code text, tax_pct int, tax_desc text, tax_amount double)[],
    lines     struct(line_number int, product_code text, product_desc text, quantity int, unit_price double,
                     base_amount double, discount_pct int, discount_amount double, tax_code text, tax_pct int,
                     tax_amount double, net_amount double, comment text)[],
    comments  struct(comment_number int, comment_text text)[]
);

CREATE VIEW invoice_view AS
SELECT _id AS record_id, document_date, inserted_timestamp, detail.document_id, detail.invoice_number,
       detail.purchase_order, detail.contract_number, detail.currency_code AS currency_iso_code,
       detail.invoice_date, detail.due_date, detail.created_timestamp AS invoice_creation_timestamp,
       customer.customer_number, customer.name AS customer_name, total.base_amount AS total_base_amount,
       total.discount_amount AS total_amount_after_discount, total.tax_amount AS total_tax_amount,
       total.net_amount AS total_net_amount
FROM invoice_collection;

-- unnest in the select list is much faster than a lateral join.
CREATE VIEW invoice_line_view AS
SELECT * EXCLUDE (l), l.line_number, l.product_code AS line_product_code, l.product_desc AS line_product_desc,
       l.quantity AS line_quantity, l.unit_price AS line_unit_price, l.base_amount AS line_base_amount,
       l.discount_pct AS line_discount_pct, l.discount_amount AS line_discount_amount, l.tax_code AS line_tax_code,
       l.tax_pct AS line_tax_pct, l.tax_amount AS line_tax_amount, l.net_amount AS line_net_amount,
       l.comment AS line_comment
FROM (SELECT _id AS record_id, document_date, inserted_timestamp, detail.document_id, detail.invoice_number,
             detail.purchase_order, detail.contract_number, detail.currency_code AS currency_iso_code,
             detail.invoice_date, detail.due_date, customer.customer_number, customer.name AS customer_name,
             unnest(lines) AS l
      FROM invoice_collection);

CREATE VIEW invoice_tax_view AS
SELECT _id AS record_id, document_date, detail.document_id, detail.invoice_number,
       detail.currency_code AS currency_iso_code, customer.customer_number, unnest(tax_lines, recursive := true)
FROM invoice_collection;

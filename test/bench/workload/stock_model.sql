-- model.sql for PostgreSQL 18 alone: a jsonb heap table and native JSON_TABLE.
-- The tests' oracle and the benchmark's peer. OFFSET 0 makes a subquery run once for a document, not for each line.

CREATE TABLE invoice_collection (
    _id text,
    document_date date,
    data jsonb COMPRESSION lz4,
    PRIMARY KEY (document_date, _id)
);

-- The empty path returns the document decompressed, so that each later operator need not do it again.
CREATE VIEW invoice_document AS
SELECT _id, document_date, data #> '{}' AS data FROM invoice_collection OFFSET 0;

CREATE VIEW invoice_view AS
SELECT r._id AS record_id, r.document_date, h.*
FROM invoice_collection r,
     JSON_TABLE(r.data, '$' COLUMNS (
         inserted_timestamp          timestamp    PATH '$.inserted_timestamp',
         document_id                 varchar(40)  PATH '$.document_body.detail.document_id',
         invoice_number              varchar(20)  PATH '$.document_body.detail.invoice_number',
         purchase_order              varchar(20)  PATH '$.document_body.detail.purchase_order',
         contract_number             varchar(20)  PATH '$.document_body.detail.contract_number',
         currency_iso_code           varchar(3)   PATH '$.document_body.detail.currency_code',
         invoice_date                date         PATH '$.document_body.detail.invoice_date',
         due_date                    date         PATH '$.document_body.detail.due_date',
         invoice_creation_timestamp  timestamp    PATH '$.document_body.detail.created_timestamp',
         customer_number             varchar(20)  PATH '$.document_body.customer.customer_number',
         customer_name               varchar(200) PATH '$.document_body.customer.name',
         total_base_amount           numeric      PATH '$.document_body.total.base_amount',
         total_amount_after_discount numeric      PATH '$.document_body.total.discount_amount',
         total_tax_amount            numeric      PATH '$.document_body.total.tax_amount',
         total_net_amount            numeric      PATH '$.document_body.total.net_amount')) AS h;

CREATE VIEW invoice_line_view AS
SELECT r.record_id, r.document_date, r.inserted_timestamp, r.document_id, r.invoice_number, r.purchase_order,
       r.contract_number, r.currency_iso_code, r.invoice_date, r.due_date, r.customer_number, r.customer_name, l.*
FROM (SELECT _id AS record_id, document_date,
             (data ->> 'inserted_timestamp')::timestamp             AS inserted_timestamp,
             data #>> '{document_body,detail,document_id}'          AS document_id,
             data #>> '{document_body,detail,invoice_number}'       AS invoice_number,
             data #>> '{document_body,detail,purchase_order}'       AS purchase_order,
             data #>> '{document_body,detail,contract_number}'      AS contract_number,
             data #>> '{document_body,detail,currency_code}'        AS currency_iso_code,
             (data #>> '{document_body,detail,invoice_date}')::date AS invoice_date,
             (data #>> '{document_body,detail,due_date}')::date     AS due_date,
             data #>> '{document_body,customer,customer_number}'    AS customer_number,
             data #>> '{document_body,customer,name}'               AS customer_name,
             data
      FROM invoice_document OFFSET 0) r,
     JSON_TABLE(r.data, '$.document_body.lines[*]' COLUMNS (
         line_number          integer      PATH '$.line_number',
         line_product_code    varchar(20)  PATH '$.product_code',
         line_product_desc    varchar(200) PATH '$.product_desc',
         line_quantity        numeric      PATH '$.quantity',
         line_unit_price      numeric      PATH '$.unit_price',
         line_base_amount     numeric      PATH '$.base_amount',
         line_discount_pct    numeric      PATH '$.discount_pct',
         line_discount_amount numeric      PATH '$.discount_amount',
         line_tax_code        varchar(20)  PATH '$.tax_code',
         line_tax_pct         numeric      PATH '$.tax_pct',
         line_tax_amount      numeric      PATH '$.tax_amount',
         line_net_amount      numeric      PATH '$.net_amount',
         line_comment         varchar(400) PATH '$.comment')) AS l;

CREATE VIEW invoice_tax_view AS
SELECT r.record_id, r.document_date, r.document_id, r.invoice_number, r.currency_iso_code, r.customer_number, t.*
FROM (SELECT _id AS record_id, document_date,
             data #>> '{document_body,detail,document_id}'       AS document_id,
             data #>> '{document_body,detail,invoice_number}'    AS invoice_number,
             data #>> '{document_body,detail,currency_code}'     AS currency_iso_code,
             data #>> '{document_body,customer,customer_number}' AS customer_number,
             data
      FROM invoice_document OFFSET 0) r,
     JSON_TABLE(r.data, '$.document_body.tax_lines[*]' COLUMNS (
         tax_code varchar(20), tax_pct numeric, tax_desc varchar(200), tax_amount numeric)) AS t;

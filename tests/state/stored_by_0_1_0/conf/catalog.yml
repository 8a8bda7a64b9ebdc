# An invented online shop for tea and coffee. Every top-level key is a dataset, but for the last.
# `catalog scan` finds columns and types, so list a column only to explain it or to state a rule.

# Raw: files as they arrive.

products:
  type: csv
  filepath: data/raw/products.csv
  description: One row per product on sale, with its price and what it costs us.
  owner: merchandising
  layer: raw
  tags: [reference]
  columns:
    id: {type: text, required: true, unique: true}
    category: {required: true, values: [tea, coffee, equipment]}
    price: {type: float, required: true, min: 0, description: List price in dollars before tax.}
    cost: {type: float, min: 0, description: What the supplier charges for one., tags: [confidential]}

customers:
  type: csv
  filepath: data/raw/customers.csv
  description: Everyone who has opened an account.
  owner: marketing
  layer: raw
  tags: [reference]
  columns:
    id: {required: true, unique: true}
    email: {required: true, unique: true, tags: [pii]}  # Columns made from it inherit the tag.
    postcode: {type: text, description: Five digits. Many start with a zero.}
    newsletter: {type: boolean, description: Whether they agreed to hear from us.}

orders:
  type: csv
  filepath: data/raw/orders/{month}.csv  # A placeholder makes a collection, here of months.
  description: The shop's monthly export, with a row for each line of an order.
  owner: sales
  layer: raw
  primary_key: [order_id, line]
  columns:
    customer_id: {required: true, references: customers.id}
    product_id: {required: true, references: products.id}
    qty: {type: integer, min: 1}
    discount: {type: float, min: 0, max: 1, description: Share taken off the price. Empty for none.}
    status: {values: [shipped, cancelled]}

returns:
  type: jsonl
  filepath: data/raw/returns.jsonl
  description: Order lines that came back, from the help desk.
  owner: support
  layer: raw
  primary_key: [order_id, line]
  checks:  # A check fails for each row that its query returns.
    returned_after_ordered:
      sql: select * from returns join orders using (order_id, line) where returned_on < ordered_on

targets:
  type: excel
  filepath: data/raw/targets.xlsx
  description: The year's revenue goals by month and category.
  owner: finance
  layer: raw
  tags: [planning]
  primary_key: [month, category]

# Clean: joined and priced, at the grain of the sources.

sales:
  type: parquet
  filepath: data/clean/sales/{month}.parquet  # Built month by month, so a new export costs one step.
  description: Shipped order lines with their amount and margin.
  owner: analytics
  layer: clean
  sql_file: conf/transforms/sales.sql  # The inputs of SQL are read off the query.
  primary_key: [order_id, line]
  columns:
    amount: {required: true, min: 0, description: Dollars paid for the line after its discount.}
    margin: {description: The amount less what the goods cost us.}

refunds:
  type: parquet
  filepath: data/clean/refunds.parquet
  description: Each return with the amount that was paid back.
  owner: analytics
  layer: clean
  sql: |
    select order_id, line, returned_on, reason, product_id, amount as refund
    from returns
    join sales using (order_id, line)

# Marts: one table for each question that people ask.

revenue:
  type: parquet
  filepath: data/marts/revenue.parquet
  description: Revenue and margin by month and category, beside the target.
  owner: finance
  layer: mart
  tags: [kpi]
  sql_file: conf/transforms/revenue.sql
  primary_key: [month, category]
  columns:
    total: {required: true, description: Dollars taken before refunds.}
    attainment: {description: The total as a share of the target.}

product_performance:
  type: csv
  filepath: data/marts/product_performance.csv
  description: What each product sold, and how much of that was refunded.
  owner: merchandising
  layer: mart
  tags: [kpi]
  sql_file: conf/transforms/product_performance.sql

customer_value:
  type: parquet
  filepath: data/marts/customer_value.parquet
  description: What each customer has spent, and when they last ordered.
  owner: marketing
  layer: mart
  sql: |
    select
        c.id as customer_id,
        lower(c.email) as email,
        c.postcode,
        c.newsletter,
        count(distinct s.order_id) as order_count,
        sum(s.amount) as spent,
        max(s.ordered_on) as last_order
    from customers c
    join sales s on s.customer_id = c.id
    group by all

# Reports: what leaves the data team.

forecast:
  type: csv
  filepath: data/reports/forecast.csv
  description: Each category's revenue in the months to come, if its trend holds.
  owner: finance
  layer: report
  tags: [planning]
  columns:  # Nothing can see into a Python function, so `from` says where each column comes from.
    month: {from: [revenue.month]}
    category: {from: [revenue.category]}
    expected: {type: float, min: 0, from: [revenue.total, revenue.month, revenue.category]}

win_back:
  type: csv
  filepath: data/reports/win_back.csv
  description: Subscribers who have not ordered for a while, for the next mailing.
  owner: marketing
  layer: report

sales_dashboard:
  type: external  # It lives elsewhere, and takes part in search and lineage only.
  description: The charts for the Monday meeting.
  owner: analytics
  layer: report
  tags: [kpi]

# Code may stand on its dataset, as above, or here under a name of its own.
transforms:
  predict:
    description: Fits a straight line to each category's months and extends it.
    python: conf.transforms.forecast:predict
    inputs: [revenue]
    outputs: [forecast]
    params: {horizon: 3}  # Try `catalog build --param horizon=12`.

  find_lapsed:
    sql: |
      select email as recipient, postcode, spent
      from customer_value
      where newsletter
        and last_order < (select max(last_order) from customer_value) - to_days($quiet_days)
      order by spent desc, recipient
    outputs: [win_back]
    params: {quiet_days: 60}

  refresh_dashboard:  # No code: another tool does the work, and this only records the lineage.
    description: The dashboard reads these tables every night.
    inputs: [revenue, product_performance, forecast]
    outputs: [sales_dashboard]

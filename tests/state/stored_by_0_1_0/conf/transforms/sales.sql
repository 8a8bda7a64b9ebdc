-- Runs once for each month, and `orders` is then that month's file.
select
    o.order_id,
    o.line,
    o.ordered_on,
    o.customer_id,
    o.product_id,
    p.category,
    o.qty,
    -- Money is decimal from here on, so that sums are exact.
    cast(o.qty * p.price * (1 - coalesce(o.discount, 0)) as decimal(12, 2)) as amount,
    amount - cast(o.qty * p.cost as decimal(12, 2)) as margin
from orders o
join products p on p.id = o.product_id
where o.status = 'shipped'

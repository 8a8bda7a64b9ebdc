-- Runs once for each month, and `orders` is then that month's file.
select
    o.order_id,
    o.line,
    o.ordered_on,
    o.customer_id,
    o.product_id,
    p.category,
    o.qty,
    money(o.qty * p.price * (1 - coalesce(o.discount, 0))) as amount,
    amount - money(o.qty * p.cost) as margin
from orders o
join products p on p.id = o.product_id
where o.status = 'shipped'

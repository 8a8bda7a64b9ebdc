select
    p.id as product_id,
    p.name,
    sum(s.qty) as units,
    sum(s.amount) as sold,
    coalesce(sum(r.refund), 0) as refunded
from products p
join sales s on s.product_id = p.id
left join refunds r on r.order_id = s.order_id and r.line = s.line
group by all
order by sold desc, p.id

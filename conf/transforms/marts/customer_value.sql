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
order by customer_id

select order_id, line, returned_on, reason, product_id, amount as refund
from returns
join sales using (order_id, line)

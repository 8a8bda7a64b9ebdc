select id as product_id, category from products

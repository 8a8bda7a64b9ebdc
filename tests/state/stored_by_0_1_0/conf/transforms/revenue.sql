-- Read whole, the collection `sales` is one table with its key as the column `month`.
with monthly as (
    select month, category, sum(amount) as total, sum(margin) as margin
    from sales
    group by all
)

select month, category, total, margin, target, round(total / target, 2) as attainment
from monthly
left join targets using (month, category)
order by month, category

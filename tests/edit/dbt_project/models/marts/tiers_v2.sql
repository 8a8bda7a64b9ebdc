select tier, count(*) as n, sum(deposit) as held from {{ ref('stg_members') }} group by 1

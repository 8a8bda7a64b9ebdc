select tier, count(*) as n from {{ ref('stg_members') }} group by 1

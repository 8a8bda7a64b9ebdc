-- Für später: {{ ref('stg_members') }} stays as it is in a comment.
with owed as (select member_id, sum(fine) as owed from {{ ref('fines') }} group by 1)
select people.member_id, {{ ref('stg_members') }}.name, coalesce(owed, 0) as owed,
    '{{ ref("stg_members") }} costs ${price}' as remark
from {{ ref('stg_members') }} left join owed using (member_id)

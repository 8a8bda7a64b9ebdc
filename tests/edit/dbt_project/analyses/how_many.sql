select count(*) from {{ ref('loans') }}

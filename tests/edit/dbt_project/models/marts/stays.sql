select * from {{ source('desk', 'visits') }}

select id as loan_id, member_id, book_id, state, days_late, updated_at from {{ source('desk', 'loans') }}

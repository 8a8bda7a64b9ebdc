select loan_id, state, dbt_valid_from from {{ ref('loan_states') }} where dbt_valid_to is null

{{ config(materialized='incremental', unique_key='loan_id') }}
select * from {{ ref('stg_loans') }}
{% if is_incremental() %}
where updated_at > (select max(updated_at) from {{ this }})
{% endif %}

{{ config(materialized='ephemeral') }}
select loan_id, member_id, {{ euros('days_late * ' ~ var('fine_per_day')) }} as fine from {{ ref('stg_loans') }}

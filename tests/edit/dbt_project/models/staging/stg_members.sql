{{ config(alias='people') }}
select id as member_id, name, postcode, tier, deposit, card, joined, referee from {{ source('register', 'members') }}

snapshots:
  - name: loan_states
    relation: ref('stg_loans')
    config: {unique_key: loan_id, strategy: timestamp, updated_at: updated_at}
  - name: member_tiers
    relation: ref('stg_members')
    config: {unique_key: member_id, strategy: check, check_cols: all}

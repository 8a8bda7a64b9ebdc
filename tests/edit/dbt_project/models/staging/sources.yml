sources:
  - name: desk
    config:
      meta: {external_location: "landing/{name}.csv"}
    tables:
      - name: loans
        description: What the front desk exports.
        config:
          loaded_at_field: updated_at
          freshness: {warn_after: {count: 12, period: hour}, error_after: {count: 36500, period: day}}
        columns:
          - {name: id, data_tests: [unique]}
      - name: visits
        config:
          meta: {external_location: "read_csv('landing/visits_*.csv', header = true)"}
  - name: register
    schema: main_raw
    tables:
      - {name: members, description: Everyone with a card.}

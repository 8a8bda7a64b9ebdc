name: library
profile: library
vars: {fine_per_day: 25}
models:
  library:
    staging: {+materialized: view, +tags: [staging]}
    marts: {+materialized: table, +schema: marts}
seeds:
  library:
    +schema: raw
    members: {+column_types: {postcode: varchar(5), deposit: "decimal(8, 2)"}}

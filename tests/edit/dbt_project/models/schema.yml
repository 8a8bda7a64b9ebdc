groups:
  - {name: accounts, owner: {name: Accounts, email: accounts@example.org}}

models:
  - name: stg_loans
    columns:
      - {name: loan_id, data_tests: [unique, not_null]}
      - name: member_id
        data_tests:
          - relationships: {arguments: {to: "ref('stg_members')", field: member_id}}
      - name: state
        data_tests:
          - accepted_values: {arguments: {values: [out, returned, lost]}}
      - name: book_id
        data_tests:
          - not_null: {config: {where: "state != 'lost'"}}
      - {name: days_late, data_tests: [not_negative]}
  - name: stg_members
    config: {meta: {owner: front-desk}}
    columns:
      - {name: MEMBER_ID, description: The number on the card., data_tests: [unique]}
      - name: tier
        data_tests:
          - accepted_values: {arguments: {values: [adult, child]}, config: {severity: warn}}
      - {name: referee, data_tests: [unique]}
      - {name: nickname, description: No longer selected.}
  - name: balances
    description: "What each member owes: \"${amount}\", in {euros}.\nSee C:\\${desk}."
    config: {group: accounts, tags: [money]}
    data_tests:
      - rules.holds: {name: owes_little, arguments: {condition: "owed < 100 and name != '${x}'"}}
      - unique: {name: one_row_each, arguments: {column_name: "member_id || name"}}
  - name: shelf
    columns:
      - name: price
        data_tests:
          - not_null: {config: {warn_if: "> 1", error_if: "> 2"}}
  - name: tiers
    latest_version: 2
    versions: [{v: 1}, {v: 2}]

unit_tests:
  - name: loans_are_renamed
    model: stg_loans
    given:
      - {input: "source('desk', 'loans')", format: sql, rows: "select 1 as id, 1 as member_id, 1 as book_id, 'out' as state, 0 as days_late, null::timestamp as updated_at"}
    expect: {rows: [{loan_id: 1}]}
  - name: members_keep_their_postcode
    model: stg_members
    given:
      - {input: "source('register', 'members')", rows: [{id: 1, postcode: "01067"}, {id: 2, postcode: null}]}
    expect: {rows: [{member_id: 1, postcode: "01067"}, {member_id: 2, postcode: null}]}
  - name: held_by_tier
    model: tiers
    versions: {include: [2]}
    given:
      - {input: "ref('stg_members')", format: csv, rows: "tier,deposit\nadult,1.50\nadult,2.25\n"}
    expect: {format: csv, rows: "tier,n,held\nadult,2,3.75\n"}
  - name: counts_every_title
    model: shelf
    given:
      - {input: "ref('books')", format: csv, fixture: two_books}
    expect: {rows: [{id: 1, titles: 2}]}

exposures:
  - name: reminders
    type: application
    description: Letters to members who owe.
    url: https://example.org/reminders
    owner: {name: Front desk}
    depends_on: ["ref('balances')"]

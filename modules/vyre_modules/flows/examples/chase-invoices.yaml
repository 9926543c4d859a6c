name: chase-invoices
description: Every Monday, a reminder for each overdue invoice waits for your signature.

# It needs a record type Invoices with the fields Number, Email, Due (a date) and Status (a choice
# that has Open). Change `via` to your mail connection.
trigger:
  cron: 0 9 * * MON
  zone: UTC

steps:
  - id: overdue
    name: Find what is overdue
    call: records.list
    with:
      type: Invoices
      limit: 200
      where:
        - {field: status, value: Open}
        - field: due
          op: lt
          value: ${{ input.time.substring(0, 10) }}

  - if: steps.overdue.cursor != null
    then:
      - fail: More than 200 invoices are overdue. Narrow the search in this Flow.

  - for_each: steps.overdue.records
    as: invoice
    at_once: 100
    steps:
      - name: Remind the client
        call: gate.request
        with:
          via: mailbox
          to: ["${{ invoice.values.email }}"]
          subject: Invoice ${{ invoice.values.number }} is overdue
          text: |
            Hello,

            Invoice ${{ invoice.values.number }} was due on ${{ invoice.values.due }}.
            Could you tell us when to expect the payment?
          reason: The invoice is still open.
        timeout: 5d
        on_failure:  # A reminder that you reject does not stop the others.
          - if: "!(error.code in ['rejected', 'timeout'])"
            then:
              - fail: ${{ error.message }}

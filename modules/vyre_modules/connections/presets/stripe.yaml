title: Stripe
about: Read customers, payments and invoices, and ask to refund or to bill.
documentation: https://docs.stripe.com/api
guide:
  - In the Stripe Dashboard, open the API keys and make a restricted key. Try a sandbox first.
  - Give it read access to Balance and PaymentIntents, and write access to Customers, Invoices, and Charges and Refunds.
accounts: [shared]
questions:
  - {name: key, label: API key, hint: It starts with rk_ or sk_., secret: true}
settings:
  type: http
  base_url: https://api.stripe.com/v1
  headers: {Authorization: "Bearer ${key}"}
  test: balance
  operations:
    balance: {kind: read, method: GET, path: /balance, description: Read the account's balance.}
    customers:
      kind: read
      method: GET
      path: /customers
      description: List customers, or find one by their exact address.
      input:
        properties:
          email: {type: string, maxLength: 512}
          limit: &limit {type: integer, minimum: 1, maximum: 100}
          starting_after: &id {type: string, pattern: '^[A-Za-z0-9_-]{1,255}$'}
    payments:
      kind: read
      method: GET
      path: /payment_intents
      description: List payments. Amounts are in the currency's smallest unit.
      input:
        properties: &page {customer: *id, limit: *limit, starting_after: *id}
    payment:
      kind: read
      method: GET
      path: /payment_intents/{id}
      description: Read a payment.
      input: {properties: {id: *id}}
    invoices:
      kind: read
      method: GET
      path: /invoices
      description: List invoices.
      input:
        properties: {<<: *page, status: {enum: [draft, open, paid, uncollectible, void]}}
    refund:
      <<: &form {method: POST, encoding: nested_form, idempotency_header: Idempotency-Key}
      kind: spend
      path: /refunds
      description: Ask to refund a payment, in whole or in part.
      card:
        title: Refund a payment
        amount: {field: amount, units: minor, absent: All that is left of the payment}
      input:
        required: [payment_intent]
        additionalProperties: false
        properties:
          payment_intent: *id
          amount: &amount {type: integer, minimum: 1, description: In the currency's smallest unit. 12.50 USD is 1250.}
          reason: {enum: [duplicate, fraudulent, requested_by_customer]}
          metadata: &metadata {type: object, additionalProperties: {type: string}}
    add_customer:
      <<: *form
      kind: change
      path: /customers
      description: Ask to add a customer.
      card: {title: Add a customer}
      input:
        additionalProperties: false
        properties: {name: &text {type: string}, email: *text, description: *text, metadata: *metadata}
    start_invoice:
      <<: *form
      kind: change
      path: /invoices
      description: Ask to start a draft invoice. Then use add_charge, and send_invoice.
      card: {title: Start an invoice, to: customer}
      input:
        required: [customer, collection_method, days_until_due]
        additionalProperties: false
        properties:
          customer: *id
          collection_method: {const: send_invoice}
          days_until_due: {type: integer, minimum: 0}
          currency: &currency {type: string, pattern: '^[a-z]{3}$', not: {const: ugx}}
          description: *text
    add_charge:
      <<: *form
      kind: spend
      path: /invoiceitems
      description: Ask to add a line to a draft invoice or, with no invoice, to the customer's next.
      card:
        title: Bill a customer
        to: customer
        text: description
        amount: {field: amount, units: minor, currency_field: currency, decimals: {ISK: 2, MGA: 0}}
      input:
        required: [customer, amount, currency, description]
        additionalProperties: false
        properties: {customer: *id, invoice: *id, amount: *amount, currency: *currency, description: *text, metadata: *metadata}
    send_invoice:
      <<: *form
      kind: send
      path: /invoices/{id}/send
      description: Ask to mail an invoice to its customer.
      card: {title: Send an invoice}
      input: {additionalProperties: false, properties: {id: *id}}

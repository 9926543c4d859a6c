title: Twilio
about: Read texts, and ask to send them.
documentation: https://www.twilio.com/docs/usage/your-request-to-twilio
guide:
  - In the Twilio Console, copy the Account SID.
  - Make a standard API key, and copy its SID and its secret.
  - Have a Twilio number that can send texts.
accounts: [shared]
questions:
  - {name: account, label: Account SID, hint: It starts with AC., pattern: 'AC[0-9a-fA-F]{32}'}
  - {name: number, label: Twilio number, hint: 'With + and the country code, and no spaces.', pattern: '\+[1-9][0-9]{6,14}'}
  - {name: key, label: API key SID, hint: It starts with SK., pattern: '(SK|AC)[0-9a-fA-F]{32}'}
  - {name: secret, label: API key secret, secret: true}
settings:
  type: http
  base_url: https://api.twilio.com/2010-04-01/Accounts/${account}
  basic: {username: "${key}", password: "${secret}"}
  test: texts
  operations:
    texts:
      kind: read
      method: GET
      path: /Messages.json
      description: List texts, sent and received, newest first.
      input:
        properties:
          To: &number {type: string, pattern: '^\+[1-9][0-9]{6,14}$', description: With + and the country code.}
          From: *number
          PageSize: {type: integer, minimum: 1, maximum: 100}
    text:
      kind: read
      method: GET
      path: /Messages/{sid}.json
      description: Read a text, and whether it was delivered.
      input:
        properties: {sid: {type: string, pattern: '^(SM|MM)[0-9a-fA-F]{32}$'}}
    send:
      kind: send
      method: POST
      path: /Messages.json
      encoding: form
      description: Ask to send a text from ${number}.
      card: {title: Send a text, to: To, text: Body}
      input:
        required: [To, From, Body]
        additionalProperties: false
        properties:
          To: *number
          From: {const: "${number}"}
          Body: {type: string, minLength: 1, maxLength: 1600}

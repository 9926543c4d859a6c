title: Gmail
about: Send, read and search mail, and save drafts.
documentation: https://developers.google.com/workspace/gmail/imap/imap-smtp
guide:
  - Turn on 2-Step Verification for the Google account.
  - Open https://myaccount.google.com/apppasswords and make an app password named Vyre.
  - In Google Workspace, an administrator must allow IMAP and app passwords.
accounts: [shared, personal]
questions:
  - {name: address, label: Gmail address, pattern: '[^@\s]+@[^@\s]+', personal: true}
  - {name: password, label: App password, hint: Not the account's own password., secret: true, personal: true}
settings:
  type: smtp
  host: smtp.gmail.com
  port: 465
  security: tls
  from: ${address}
  username: ${address}
  password: ${password}
  imap: {host: imap.gmail.com, port: 993, security: tls}

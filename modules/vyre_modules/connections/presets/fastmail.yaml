title: Fastmail
about: Send, read and search mail, and save drafts.
documentation: https://www.fastmail.com/help/technical/servernamesandports.html
guide:
  - In Fastmail, open Settings, Privacy & Security, and manage app passwords.
  - Make an app password named Vyre, with access to mail.
accounts: [shared, personal]
questions:
  - {name: address, label: Fastmail address, hint: The one that you sign in with., pattern: '[^@\s]+@[^@\s]+', personal: true}
  - {name: password, label: App password, hint: Not the account's own password., secret: true, personal: true}
settings:
  type: smtp
  host: smtp.fastmail.com
  port: 465
  security: tls
  from: ${address}
  username: ${address}
  password: ${password}
  imap: {host: imap.fastmail.com, port: 993, security: tls}

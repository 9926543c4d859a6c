title: Slack
about: Read channels, and ask to post messages.
documentation: https://docs.slack.dev/apis/web-api
guide:
  - At https://api.slack.com/apps make an app for your workspace.
  - Under OAuth & Permissions, add the bot scopes chat:write, channels:read, channels:history and users:read.
  - Install the app, and copy its Bot User OAuth Token.
  - In each channel that it should use, invite it with /invite.
accounts: [shared, personal]
questions:
  - {name: token, label: OAuth token, hint: It starts with xoxb- or xoxp-., secret: true, personal: true}
settings:
  type: http
  base_url: https://slack.com/api
  headers: {Authorization: "Bearer ${token}"}
  test: whoami
  operations:
    whoami:
      kind: read
      method: POST
      path: /auth.test
      description: Say which workspace and user the token belongs to.
      success: &ok {field: ok, error: error, unknown: [fatal_error, internal_error]}
    channels:
      kind: read
      method: GET
      path: /conversations.list
      description: List the public channels, with their ids.
      success: *ok
      input:
        properties:
          exclude_archived: {type: boolean}
          limit: &limit {type: integer, minimum: 1, maximum: 200}
          cursor: &cursor {type: string, maxLength: 500}
    history:
      kind: read
      method: GET
      path: /conversations.history
      description: Read a channel's messages, newest first.
      success: *ok
      input:
        required: [channel]
        properties:
          channel: &channel {type: string, pattern: '^[A-Z0-9]{2,30}$', description: A channel's id.}
          oldest: &ts {type: string, pattern: '^[0-9.]{1,20}$', description: A message's ts.}
          latest: *ts
          limit: *limit
          cursor: *cursor
    thread:
      kind: read
      method: GET
      path: /conversations.replies
      description: Read the replies to a message.
      success: *ok
      input:
        required: [channel, ts]
        properties: {channel: *channel, ts: *ts, limit: *limit, cursor: *cursor}
    people:
      kind: read
      method: GET
      path: /users.list
      description: List the workspace's people, with their ids.
      success: *ok
      input:
        properties: {limit: *limit, cursor: *cursor}
    post:
      kind: send
      method: POST
      path: /chat.postMessage
      description: Ask to post a message, or with thread_ts a reply.
      success: *ok
      card: {title: Post a message, to: channel, text: text}
      input:
        required: [channel, text]
        additionalProperties: false
        properties:
          channel: {type: string, description: "A channel's id or #name. The approver reads it, so prefer the name."}
          text: {type: string, minLength: 1, maxLength: 40000}
          thread_ts: *ts

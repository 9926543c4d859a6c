title: Google Calendar
about: Read calendars, and ask to add, change or cancel events.
documentation: https://developers.google.com/workspace/calendar/api/auth
guide:
  - In the Google Cloud console, make a project and enable the Google Calendar API.
  - Set up its OAuth consent screen. Make it internal, or publish it. While it is in testing, logins end after a week.
  - Make an OAuth client of type Web application, with the redirect URI ${url}/connections/${name}/callback
accounts: [personal, shared]
questions:
  - {name: client_id, label: Client ID, hint: It ends in .apps.googleusercontent.com., pattern: '\S+\.apps\.googleusercontent\.com'}
  - {name: client_secret, label: Client secret, secret: true}
settings:
  type: http
  base_url: https://www.googleapis.com/calendar/v3
  oauth:
    authorize_url: https://accounts.google.com/o/oauth2/v2/auth
    token_url: https://oauth2.googleapis.com/token
    client_id: ${client_id}
    client_secret: ${client_secret}
    scopes:
      - https://www.googleapis.com/auth/calendar.events
      - https://www.googleapis.com/auth/calendar.readonly
    parameters: {access_type: offline, prompt: consent}
  test: calendars
  operations:
    calendars:
      kind: read
      method: GET
      path: /users/me/calendarList
      description: List the account's calendars.
      input:
        properties:
          pageToken: &token {type: string, maxLength: 1000}
    events:
      kind: read
      method: GET
      path: /calendars/{calendarId}/events
      description: List or search events. Set singleEvents to see each time that one repeats.
      input:
        properties:
          calendarId: &calendar {type: string, maxLength: 300, description: '"primary" is the main one.'}
          timeMin: &moment {type: string, pattern: '^\d{4}-\d\d-\d\dT[0-9:.]+(Z|[+-]\d\d:\d\d)$', description: 'With its offset, as in 2027-03-01T09:00:00+01:00.'}
          timeMax: *moment
          q: {type: string, maxLength: 300}
          singleEvents: {type: boolean}
          orderBy: {enum: [startTime, updated], description: startTime needs singleEvents.}
          maxResults: {type: integer, minimum: 1, maximum: 250}
          pageToken: *token
    free_busy:
      kind: read
      method: POST
      path: /freeBusy
      description: Find when calendars are busy.
      input:
        required: [timeMin, timeMax, items]
        properties:
          timeMin: *moment
          timeMax: *moment
          items:
            type: array
            maxItems: 50
            items: {type: object, required: [id], additionalProperties: false, properties: {id: *calendar}}
    add_event:
      kind: send
      method: POST
      path: /calendars/{calendarId}/events
      description: Ask to add an event. With sendUpdates "all", its attendees are invited by mail.
      query: [sendUpdates]
      card: {title: Add an event, text: summary}
      input:
        required: [summary, start, end]
        additionalProperties: false
        properties: &event
          calendarId: *calendar
          sendUpdates: &updates {enum: [all, externalOnly, none]}
          summary: {type: string}
          description: {type: string}
          location: {type: string}
          start: &time
            type: object
            description: dateTime with its offset, or date for a whole day. The end is not included.
            additionalProperties: false
            oneOf: [{required: [dateTime]}, {required: [date]}]
            properties: {dateTime: *moment, date: {type: string}, timeZone: {type: string}}
          end: *time
          attendees:
            type: array
            items: {type: object, required: [email], properties: {email: {type: string}}}
    change_event:
      kind: change
      method: PATCH
      path: /calendars/{calendarId}/events/{eventId}
      description: Ask to change an event. A list of attendees replaces the present one.
      query: [sendUpdates]
      card: {title: Change an event, text: summary}
      input:
        additionalProperties: false
        properties: {<<: *event, eventId: {type: string}}
    cancel_event:
      kind: delete
      method: DELETE
      path: /calendars/{calendarId}/events/{eventId}
      description: Ask to cancel an event.
      query: [sendUpdates]
      card: {title: Cancel an event}
      input:
        additionalProperties: false
        properties: {calendarId: *calendar, eventId: {type: string}, sendUpdates: *updates}

name: answer-enquiries
description: A web form's enquiry becomes a record, and an agent drafts the reply for you to sign.

# It needs the secret enquiry-form in the vault, an agent named assistant, and a record type
# Enquiries with the fields Name, Email and Message.
trigger:
  webhook: {secret: enquiry-form, style: standard}

steps:
  - id: enquiry
    name: Keep the enquiry
    call: records.add
    with:
      type: Enquiries
      values:
        name: ${{ input.body.name }}
        email: ${{ input.body.email }}
        message: ${{ input.body.message }}

  - id: reply
    name: Have it answered
    task:
      title: Answer an enquiry
      text: Read the record, and ask to send a short, friendly reply to its address.
      assignee: assistant
      record: ${{ steps.enquiry.id }}
    timeout: 3d

output: ${{ steps.reply.summary }}

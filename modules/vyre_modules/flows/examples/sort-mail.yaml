name: sort-mail
description: When a mail asks for a quote, you decide whether it becomes a lead.

# It needs a mail connection that watches its inbox, and a record type Leads with the fields Sender
# and Subject.
trigger:
  event: mail.arrived
  when: input.data.subject.matches('(?i)quote|offer|price')

steps:
  - id: decision
    ask:
      question: ${{ input.data.from }} wrote “${{ input.data.subject }}”. Is this a lead?
      choices: [Keep as a lead, Ignore]

  - if: steps.decision.answer == 'Keep as a lead'
    then:
      - name: Keep the lead
        call: records.add
        with:
          type: Leads
          values:
            sender: ${{ input.data.from }}
            subject: ${{ input.data.subject }}

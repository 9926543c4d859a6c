"""The trusted core. Modules import `vyre_kernel.contract` and nothing else from it.

Read it in this order:

Who may    chain, kinds, grants, authorize, rules, visibility, roles, access, tool_lists
Who is it  identity, entrance, passkeys
Leaving    states, asking, approvals, worker, holds, egress, vault, scrub, seal
Keeping    transaction, store, log, blobs, home, schema, migrations, snapshots,
           and beneath them readers, brief, faults, vitals
Modules    module, tools, shapes, call, gateway, jobs, subscriptions, notifier, front, loader
Flows      flows/

`space` puts them together. `errors`, `limits` and `values` serve all.
"""

"""The trusted core. Modules import `vyre_kernel.contract` and nothing else from it."""

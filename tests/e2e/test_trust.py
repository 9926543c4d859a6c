"""What a team needs before it trusts Vyre with its data. The machinery is in tests/trust/."""

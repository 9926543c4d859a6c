"""The model APIs: which prompts may leave, and how replies come back."""

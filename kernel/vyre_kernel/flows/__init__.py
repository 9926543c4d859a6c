"""The Flows engine. A Flow is data that a person signed, and its runs are a journal of steps."""

"""The HTTP API, through which agents on other machines ask and people decide."""

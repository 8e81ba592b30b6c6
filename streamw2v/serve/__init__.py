"""The HTTP service and its page."""

TOKEN_VARIABLE = "STREAMW2V_TOKEN"

"""The HTTP service, its page, and the sinks that follow a model."""

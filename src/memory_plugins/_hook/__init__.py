"""Memory for coding assistants, through their hooks.

An assistant starts `client` for each event, so that and `assistants` import only the standard
library. `server` stays running between events, with the store and its model.
"""

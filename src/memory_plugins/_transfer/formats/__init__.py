"""One module for each format. `recognises` tests a JSON object's keys, and `read` parses it."""

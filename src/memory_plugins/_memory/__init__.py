"""Working sets kept in step with storage, and the rules for changing them."""

"""Training the shipped networks: their ``data``, their ``recipes``, and the loop that they share."""

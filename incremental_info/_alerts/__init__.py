"""Rules, the events that they and the monitor raise, and the webhook that is told of them."""

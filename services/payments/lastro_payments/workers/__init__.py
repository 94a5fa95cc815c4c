"""What payments does unasked: timers, queues and the channels to the outside."""

"""Steps, their schedule, validation and checkpoints."""

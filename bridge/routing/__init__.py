"""From an event to drafts of its messages, with no I/O of its own."""

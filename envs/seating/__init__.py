"""How an agent is called. Evaluation, training, the one-seat environments and play all go through here."""

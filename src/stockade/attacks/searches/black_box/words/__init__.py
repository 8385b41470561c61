"""The black-box search for texts, whose scores are slow and whose words recur."""

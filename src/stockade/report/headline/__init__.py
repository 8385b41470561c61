"""The sentences that lead a report."""

"""What the spam and PDF studies of adversarial feature selection have in common."""

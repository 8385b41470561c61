"""What an attacker may change, and what each change costs."""

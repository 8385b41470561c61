"""The cheapest evasion: methods that propose, and the verifier that decides."""

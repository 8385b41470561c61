"""The cheapest evasion: solvers and searches that propose, and the verifier that decides."""

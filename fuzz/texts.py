"""Any text is normalised and scored, and no padding lowers its score. Compiled code reads it."""

import atheris
from runner import fuzz

with atheris.instrument_imports(include=["stockade.models", "stockade.threat.text"]):
    from stockade.defenses import PassageClassifier, TextNormalizer

TEXTS = ["cheap pills for you", "win cheap watches", "see you at the meeting", "notes on 会議"] * 3
LABELS = [1, 1, 0, 0] * 3
NORMALIZER, PASSAGES = (it().fit(TEXTS, LABELS) for it in (TextNormalizer, PassageClassifier))
SEEDS = [*TEXTS[:4], "c h e a p  p-i-l-l-s", "\u0441he\u200bap_pills", "cheappills \U0001d430in"]
WORDS = ["\u200d", "\u0301", "\u202e", "\ufb03", "\u0130", "\u0e01", "\0", "\ufdfa", " . ", "_"]


def score(content: bytes) -> None:
    text = content.decode(errors="surrogateescape")
    assert NORMALIZER.transform([TEXTS[0], text])[1] == NORMALIZER.transform([text])[0]
    alone, padded = PASSAGES.decision_function([text, f"{TEXTS[2]}\n{text}\n{TEXTS[3]}"])
    assert padded >= alone - 1e-9


fuzz(score, (seed.encode() for seed in SEEDS), WORDS)

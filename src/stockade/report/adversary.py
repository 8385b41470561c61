"""The adversary's goal, knowledge and capability, as a part of each output."""

from dataclasses import dataclass
from typing import Any

from stockade._util.formatting import counted
from stockade.evaluation.result import AuditReport
from stockade.report.formatting import within_budget
from stockade.samples.labels import YES, spelling


@dataclass(frozen=True)
class AdversaryPart:
    study: AuditReport
    key: str = "adversary"

    def lines(self) -> list[str]:
        return [f"Attacker's {aspect}: {text}." for aspect, text in self.record().items()]

    def record(self) -> dict[str, Any]:
        return {"goal": self._goal, "knowledge": self._knowledge, "capability": self._capability}

    @property
    def _goal(self) -> str:
        first = self.study.results[0]
        malicious, benign = first.malicious_label, first.benign_label
        # "To get 1 samples taken for 0" would read as a count.
        if spelling(malicious) in YES or spelling(benign) in YES:
            malicious, benign = "malicious", "benign"
        goal = f"to get {malicious} samples taken for {benign}"
        return f"{goal}; by poisoning, also the reverse" if self._stuffs else goal

    @property
    def _stuffs(self) -> bool:
        return any(curve.attack == "stuffed" for curve in self.study.poisoning)

    @property
    def _knowledge(self) -> str:
        first = self.study.results[0]
        known = "the model, its scores and its threshold"
        if first.limited:
            known = f"verdicts and samples of its own (limited), or {known} (perfect)"
        if self.study.hardening:
            known += ", and so the defence"
        if first.good_words:
            known += "; for good words, only word lists and verdicts"
        return known

    @property
    def _capability(self) -> str:
        first = self.study.results[0]
        evasions = first.evasions
        able = f"{within_budget(evasions.budget, evasions.space)} in each malicious sample"
        if first.good_words:
            most = max(it.words_added[-1] for of in self.study.results for it in of.good_words)
            able += f", or up to {counted(int(most), 'good word')}"
        if not self.study.poisoning:
            return f"{able}; no hold on the training data"
        share = f"{self.study.poisoning[0].shares[-1]:.0%}"
        return f"{able}; by poisoning, up to {share} of the training data"

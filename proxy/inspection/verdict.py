"""Judges one question of `contextfold check`: whether its fact reached the model, and the answer."""

from dataclasses import dataclass

from proxy.inspection.haystack import Needle
from proxy.inspection.trial import Outcome

# No tokenizer needs so few tokens for each of ours.
_LEAST_RATIO = 0.6


@dataclass(frozen=True)
class Verdict:
    needle: Needle
    outcome: Outcome

    @property
    def is_answered(self) -> bool:
        return self.needle.is_answered_by(self.outcome.answer)

    @property
    def is_cut_upstream(self) -> bool:
        """Some servers drop the start of a long prompt in silence. Only their count shows it."""
        report = self.outcome.report
        counted = report.reply.usage.input_tokens if report.reply.usage else 0
        return 0 < counted < _LEAST_RATIO * report.breakdown.total and not self.is_answered

    @property
    def has_reached(self) -> bool:
        return self.needle.statement.encode() in self.outcome.sent and not self.is_cut_upstream

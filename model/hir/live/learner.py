"""Keeps a scorer up to date with stored events.

What it has learned is a function of the version, the capacity and the events' order alone. So workers that
start at different times, or read in different pages, agree to the last bit.
"""

from collections.abc import Iterable

from hir.live.changes import apply_change
from hir.live.checks import Checks
from hir.live.events import UNUSABLE, Draft, EventStore, Feedback, decode, pages
from hir.live.feedback import apply_feedback
from hir.live.past import standing_changes
from hir.live.update import Beliefs
from hir.model import Model
from hir.score.scorer import Scorer


class Learner:
    """For one thread at a time. Others may score meanwhile."""

    def __init__(self, scorer: Scorer) -> None:
        self.scorer, self.checks = scorer, Checks(scorer.model)
        self.beliefs = Beliefs.of(scorer.model)
        self.position: int | None = None
        """Of the last event that is accounted for. None until the store has first been read."""
        self.applied = self.skipped = self.changes = 0

    def catch_up(self, events: EventStore) -> None:
        """Apply all that is new. If the store fails part way, a later call goes on from there."""
        if self.position is None:
            through = self.scorer.model.trained_through
            self.apply(Draft.of_change(change).line for change in standing_changes(events, through))
            self.position = through
        for page in pages(events.read, self.position):
            self.position = page[-1][0]
            self.apply(line for _, line in page)

    def apply(self, lines: Iterable[bytes]) -> None:
        """An event that this version cannot use is counted and passed over."""
        run: list[Feedback] = []
        for line in lines:
            try:
                event = decode(line)
                if "feedback" in event:
                    run.append(self.checks.stored_feedback(event["feedback"]))
                    continue
                change = self.checks.stored_change(event["change"])
            except UNUSABLE:
                self.skipped += 1
                continue
            self._learn(run)
            apply_change(self.scorer, self.beliefs, change)
            self.applied, self.changes = self.applied + 1, self.changes + 1
        self._learn(run)

    def _learn(self, run: list[Feedback]) -> None:
        if run:
            apply_feedback(self.scorer, self.beliefs, run)
            self.applied += len(run)
            run.clear()


def warm(model: Model) -> None:
    """Load the kernels on a scorer of its own, so that no event or request waits for them."""
    scorer = Scorer(model, 1)
    named = {entity.name: "\0" for entity in model.entities if entity.edges is None}
    apply_feedback(
        scorer, Beliefs.of(model), [{"entities": named, "target": model.options.get("positive_from") or 1}]
    )
    for table in scorer.tables:
        table.seen(len(scorer.tables[0]) - 1)
        if table.map is not None:
            table.embed([{}])

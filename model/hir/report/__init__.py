"""One self-contained HTML page about a model."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from hir.files import failing_as, replacing
from hir.holdout import Holdout
from hir.report import plots
from hir.report.slices import slices
from hir.score.scorer import Scorer


def write_report(scorer: Scorer, title: str, path: Path, test: Holdout | None = None) -> None:
    """Calibration and slices come from `test`, or else from the validation rows stored with the model."""
    model = scorer.model
    holdout = test or model.holdout
    columns = {name: model.metrics[name] for name in ("validation", "baseline") if model.metrics.get(name)}
    templates = Environment(
        loader=PackageLoader("hir.report", "."), autoescape=True, undefined=StrictUndefined
    )
    page = templates.get_template("page.html").render(
        title=title,
        model=model,
        metrics=({"test": test.metrics(model.task)} if test else {}) | columns,
        source="test" if test else "validation",
        holdout=holdout,
        curves=plots.learning_curves(model.metrics.get("curve", [])),
        calibration=plots.calibration(holdout, model.task) if holdout else None,
        slices=slices(holdout, model) if holdout else {},
        entities=plots.entities(model),
        layers=plots.layers(scorer, holdout) if holdout else None,
    )
    with failing_as(f"{path} cannot be written"), replacing(path) as draft:
        draft.write_text(page, "utf-8")

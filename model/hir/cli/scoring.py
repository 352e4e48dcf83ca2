"""Commands that apply a model to a file."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import hir
from hir.cli.flags import with_flags
from hir.cli.versions import Models, VersionName
from hir.errors import InputError
from hir.options import FileFormat

if TYPE_CHECKING:
    import pyarrow as pa

Rows = Annotated[Path, typer.Argument(help="A file with a column for each entity.")]
Out = Annotated[Path, typer.Option(help="A .parquet, .csv or .jsonl file.")]
Relation = Annotated[str | None, typer.Option(help="Use the model of this side relation.")]
AllowFormulas = Annotated[
    bool, typer.Option("--allow-formulas", help="Write CSV that a spreadsheet may run.")
]


@with_flags(FileFormat)
def predict(
    file_format: dict[str, Any],
    models: Models,
    rows: Rows,
    out: Out,
    version: VersionName = None,
    relation: Relation = None,
    allow_formulas: AllowFormulas = False,
) -> None:
    """Write the rows again, in order, with a score for each."""
    write = _writer(out, allow_formulas)
    write(_load(models, version, relation).predict(rows, **file_format))


@with_flags(FileFormat)
def recommend(
    file_format: dict[str, Any],
    models: Models,
    contexts: Annotated[
        Path, typer.Argument(help="A file with a column for each entity but the ranked one.")
    ],
    out: Out,
    k: Annotated[int, typer.Option("-k", "--k", help="Results for each context.")] = 10,
    entity: Annotated[str | None, typer.Option(help="Rank this entity, not the last.")] = None,
    exclude_seen: Annotated[
        bool, typer.Option("--exclude-seen", help="Drop what was already chosen.")
    ] = False,
    filters: Annotated[
        list[str] | None,
        typer.Option(
            "--filter", help="ATTRIBUTE=VALUE. Repeat it, or put | between values, to accept several."
        ),
    ] = None,
    version: VersionName = None,
    relation: Relation = None,
    allow_formulas: AllowFormulas = False,
) -> None:
    """Write the best of the whole catalogue for each context."""
    wanted: dict[str, list[str]] = {}
    for each in filters or []:
        attribute, equals, values = each.partition("=")
        if not equals:
            raise InputError(f"--filter takes ATTRIBUTE=VALUE, not {each!r}")
        wanted.setdefault(attribute, []).extend(values.split("|"))
    write, model = _writer(out, allow_formulas), _load(models, version, relation)
    write(
        model.recommend(contexts, k, entity=entity, exclude_seen=exclude_seen, filter=wanted, **file_format)
    )


@with_flags(FileFormat)
def evaluate(
    file_format: dict[str, Any],
    models: Models,
    test: Annotated[Path, typer.Argument(help="Held-out rows, with the training log's columns.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    version: VersionName = None,
    relation: Relation = None,
) -> None:
    """Measure a model on held-out rows."""
    from hir.cli.display import print_metrics

    metrics = _load(models, version, relation).evaluate(test, **file_format)
    if as_json:
        print(json.dumps(metrics))
    else:
        print_metrics(value=metrics)


@with_flags(FileFormat)
def report(
    file_format: dict[str, Any],
    models: Models,
    out: Annotated[Path, typer.Option(help="The HTML file to write.")] = Path("report.html"),
    test: Annotated[Path | None, typer.Option(help="Measure on these rows, not the validation rows.")] = None,
    version: VersionName = None,
) -> None:
    """Write one HTML page with learning curves, calibration, slices and PCA plots."""
    hir.load(models, version).report(out, test, **file_format)
    print(f"Wrote {out}")


def _load(models: Path, version: str | None, relation: str | None) -> "hir.Predictor":
    model = hir.load(models, version)
    return model.relation(relation) if relation else model


def _writer(out: Path, allow_formulas: bool) -> Callable[["pa.Table"], None]:
    """Refuses a wrong destination now, before the work."""
    from hir.tables.write import check_destination, write_table

    def write(table: "pa.Table") -> None:
        write_table(table, out, allow_formulas)
        print(f"Wrote {len(table):,} rows to {out}")

    check_destination(out)
    return write

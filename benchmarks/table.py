"""Results as Markdown, printed a row at a time."""

from collections.abc import Iterable, Mapping


def print_head(title: str, *columns: object) -> None:
    print()
    _print([title, *map(str, columns)])
    _print(["---", *["---:"] * len(columns)])


def print_row(name: str, *values: float | str | None, decimals: int = 4) -> None:
    _print([name, *(_figure(value, decimals) for value in values)])


def print_table(title: str, columns: Iterable, rows: Mapping[str, Iterable[float]]) -> None:
    """For rates and times, which need few digits."""
    print_head(title, *columns)
    for name, values in rows.items():
        print_row(name, *values, decimals=2)


def _figure(value: float | str | None, decimals: int) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return f"{value:,.0f}" if value >= 100 or isinstance(value, int) else f"{value:.{decimals}f}"


def _print(cells: list[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)

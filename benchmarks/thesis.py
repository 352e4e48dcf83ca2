"""Rebuilds the MovieLens experiments of Dawei Yin's thesis: Table 4.5, the error by month, and the curve.

    python -m benchmarks.thesis DATA [--sweeps 150]

Three relations: ratings (100,000 to train on, the rest to test), users' profiles and movies' genres (a tenth
of the 0/1 entries of each to test). Every method is a setting of the one trainer. A point estimate gets, for
each figure, the penalty that does best on a tenth of that relation's training rows.
"""

import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import hir
from benchmarks import splits
from benchmarks.command import run
from hir.training.gibbs.plan import climb

ENTITIES = {"ratings": ["user", "item"], "profiles": ["user", "trait"], "genres": ["item", "genre"]}
# Whether each method is a point estimate, has months, and learns the relations together.
METHODS = {
    "BPRA": (False, True, True),
    "PRA": (True, True, True),
    "PMF": (True, False, False),
    "BPMF": (False, False, False),
    "TF": (True, True, False),
    "BPTF": (False, True, False),
    "CMF": (True, False, True),
}


def cut(tables, share, seed):
    """Two dictionaries of tables, the first with this share of each one's rows."""
    masks = {name: splits.in_training(len(rows), share, seed) for name, rows in tables.items()}
    return tuple({name: rows[masks[name] == side] for name, rows in tables.items()} for side in (True, False))


def binary_relations(side):
    tables = {
        "profiles": pd.get_dummies(side["user"].set_index("user")).rename_axis(columns="trait"),
        "genres": side["item"]
        .set_index("item")["genres"]
        .str.join("|")
        .str.get_dummies()
        .rename_axis(columns="genre"),
    }
    return {
        name: table.astype(float).stack().rename("rating").reset_index() for name, table in tables.items()
    }


def fit(method, training, main, **options):
    """The model of each relation that was learned with `main`."""
    point, months, together = METHODS[method]
    with tempfile.TemporaryDirectory() as folder:
        relations = {}
        for name in list(ENTITIES)[1:] if together else []:
            training[name].to_parquet(path := Path(folder, f"{name}.parquet"))
            relations[name] = {"path": path, "entities": ENTITIES[name], "target": "rating"}
        model = hir.train(
            training[main],
            entities=ENTITIES[main],
            target="rating",
            task="rating",
            relations=relations,
            point_estimate=point,
            who_rated_what=False,
            **({"time": "time", "period": "month"} if months else {}),
            **options,
        )
    return {main: model} | {name: model.relation(name) for name in relations}


def squared_errors(model, rows):
    return (model.predict(rows)["score"].to_numpy() - rows["rating"]) ** 2


def learn(method, training, relations, sweeps):
    """A model for each of `relations` that the method applies to."""
    point, months, together = METHODS[method]
    inner, validation = cut(training, 0.9, seed=2)

    @cache
    def final(main, penalty):
        return fit(method, training, main, **({"regularization": penalty} if point else {"epochs": sweeps}))

    @cache
    def trial(main, penalty):
        models = fit(method, inner, main, regularization=penalty)
        return {name: squared_errors(model, validation[name]).mean() for name, model in models.items()}

    def best(name):
        main = "ratings" if together else name
        penalty = climb(lambda each: trial(main, each)[name], 32.0, [1.5, 1 / 1.5], 12) if point else None
        return final(main, penalty)[name]

    return {name: best(name) for name in relations if name == "ratings" or together or not months}


def main(data: Path, sweeps: int = 150):
    split = splits.load("ml1m-sparse", data)
    training, test = cut(binary_relations(split.side), 0.9, seed=0)
    training["ratings"], test["ratings"] = split.train, split.test
    errors = {
        "mean": {name: (test[name]["rating"] - training[name]["rating"].mean()) ** 2 for name in ENTITIES}
    }
    for method in METHODS:
        models = learn(method, training, ENTITIES, sweeps)
        errors[method] = {name: squared_errors(model, test[name]) for name, model in models.items()}
    table = {
        method: {name: each.mean() ** 0.5 for name, each in row.items()} for method, row in errors.items()
    }
    print("Table 4.5: RMSE", pd.DataFrame(table).round(4).to_string(), sep="\n", flush=True)

    monthly = pd.DataFrame({method: errors[method]["ratings"] for method in ("BPMF", "BPTF", "BPRA")})
    monthly = monthly.groupby(split.test["time"].dt.to_period("M"))
    print(
        "\nRMSE by month",
        np.sqrt(monthly.mean()).round(4).assign(ratings=monthly.size()).to_string(),
        sep="\n",
    )

    print("\nRMSE on ratings as the training share falls")
    every = {"ratings": pd.concat([split.train, split.test], ignore_index=True)}
    for share in (0.9, 0.7, 0.5, 0.3, 0.1):
        some, rest = cut(every, share, seed=0)
        models = {method: learn(method, training | some, ["ratings"], sweeps) for method in ("BPRA", "PRA")}
        scores = {method: squared_errors(each["ratings"], rest["ratings"]) for method, each in models.items()}
        print(
            f"{share:.0%}",
            *(f"{method} {each.mean() ** 0.5:.4f}" for method, each in scores.items()),
            flush=True,
        )


if __name__ == "__main__":
    run(main)

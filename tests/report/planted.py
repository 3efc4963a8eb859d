"""Tables whose truth is known. Each generator takes a random generator and a row count."""

from typing import NamedTuple

import numpy as np
import pandas as pd


class Planted(NamedTuple):
    table: pd.DataFrame  # the target is `y`
    causes: frozenset = frozenset()  # strong enough that they must rank first
    options: frozendict = frozendict()
    weak_causes: frozenset = frozenset()  # these may be named, and need not be


def make_noise(rng, n, count=4):
    """Return columns that are correlated with each other, and with nothing else."""
    values = rng.normal(size=(n, 1)) + 0.2 * rng.normal(size=(n, count))
    return pd.DataFrame(values.round(3)).add_prefix("noise")


def draw_labels(rng, logit):
    return np.where(rng.random(len(logit)) < 1 / (1 + np.exp(-logit)), "yes", "no")


def make_amounts(rng, n=600):
    size, town = rng.normal(size=n).round(3), rng.choice(list("abcdef"), n)
    y = size + 1.5 * np.isin(town, ["a", "d"]) + rng.normal(size=n)
    table = make_noise(rng, n).assign(size=size, town=town, y=y)
    return Planted(table, frozenset({"size", "town"}))


def make_rare_class(rng, n=4000):
    foreign, web = rng.random((2, n)) < [[0.25], [0.4]]
    y = draw_labels(rng, -4.9 + 2 * foreign + 1.7 * web)
    table = make_noise(rng, n, 3).assign(foreign=foreign, web=web, y=y)
    return Planted(table, frozenset({"foreign", "web"}))


def make_many_classes(rng, n=1000):
    a, b = rng.random((2, n)).round(3)
    label = (7 * a + rng.normal(0, 0.6, n)).clip(0, 6).astype(int) + 7 * (b > 0.5)
    table = make_noise(rng, n).assign(a=a, b=b, y=[f"c{k}" for k in label])
    return Planted(table, frozenset("ab"))


def make_skewed(rng, n=1000):
    a, b = rng.normal(size=(2, n)).round(3)
    y = np.exp(4 + 1.1 * a + 0.8 * b + 0.5 * rng.normal(size=n))
    return Planted(make_noise(rng, n).assign(a=a, b=b, y=y), frozenset("ab"))


def make_survey(rng, n=2000):
    """The answers are coarse and correlated, so many rows are equal without being duplicates."""
    mood = rng.normal(size=(n, 1))
    answers = (mood + 0.5 * rng.normal(size=(n, 7))).round().clip(-1, 1)
    table = pd.DataFrame(answers).add_prefix("q").assign(owner=rng.random(n) < 0.5)
    y = draw_labels(rng, 1.6 * table["owner"] - 0.8)
    return Planted(table.assign(y=y), frozenset({"owner"}))


def make_duplicates(rng, n=900):
    table, causes, *_ = make_amounts(rng, n // 2)
    return Planted(pd.concat([table, table]).sample(frac=1, random_state=rng), causes)


def make_panel(rng, n=1600):
    """Height and shoe size identify the patients, and have no effect. No option names the group."""
    patient = np.repeat(np.arange(n), rng.integers(6, 16, n))[:n]
    dose, salt = rng.normal(size=(2, n)).round(3)
    height, shoe, intercept = rng.normal(size=(3, n))[:, patient].round(3)
    y = dose + 0.6 * salt + 1.2 * intercept + 0.5 * rng.normal(size=n)
    table = pd.DataFrame({"who": 7 * patient + 100, "dose": dose, "salt": salt})
    return Planted(table.assign(height=height, shoe=shoe, y=y), frozenset({"dose", "salt"}))


def make_drift(rng, n=1200):
    """The level rises with time, which the column `count` also measures."""
    table, causes, *_ = make_amounts(rng, n)
    day = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(n) // 2, "D")
    table = table.assign(day=day, count=np.arange(n) // 30, y=table["y"] + np.arange(n) / n)
    return Planted(table, causes, frozendict(time="day"), frozenset({"count"}))


def make_named_measurement(rng, n=1000):
    """An integer with repeats and an identifier's name explains 87% of the variance."""
    index = rng.integers(0, 200, n)
    y = index / index.std() + 0.39 * rng.normal(size=n)
    table = make_noise(rng, n, 2).assign(air_quality_index=index, y=y)
    return Planted(table, frozenset({"air_quality_index"}))


def make_redundant_causes(rng, n=1000):
    """Each cause has a copy, so permuting one column at a time would find little."""
    radius, drive = rng.normal(size=n).round(3), rng.integers(0, 4, n)
    labels = {"drive": np.array(list("abcd"))[drive], "code": np.array(list("zwyx"))[drive]}
    table = make_noise(rng, n, 2).assign(radius=radius, area=np.exp(radius).round(3), **labels)
    y = draw_labels(rng, 2 * radius + 3 * (drive % 2) - 1.5)
    return Planted(table.assign(y=y), frozenset({"radius", "area", "drive", "code"}))


def make_mistyped_labels(rng, n=1000):
    """Without the nine stray labels, the best AUC is 0.95."""
    score = rng.normal(size=n).round(3)
    y = draw_labels(rng, 4 * score).astype(object)
    y[rng.choice(n, 9, replace=False)] = ["unknown", "yse", "maybe"] * 3
    return Planted(make_noise(rng, n, 2).assign(score=score, y=y), frozenset({"score"}))


WITH_SIGNAL = [make_amounts, make_rare_class, make_many_classes, make_skewed, make_survey]
WITH_SIGNAL += [make_duplicates, make_panel, make_drift]


def remove_signal(make):
    """Replace the target with one that depends only on the subject or the duplicated row."""

    def make_null(rng):
        table, _, options, _ = make(rng)
        if make is make_panel:
            intercepts = rng.normal(size=table["who"].max() + 1)[table["who"]]
            y = intercepts + 0.5 * rng.normal(size=len(table))
        elif make is make_duplicates:
            y = rng.normal(size=len(table))[table.index]
        else:
            y = make(rng).table["y"].to_numpy()
        return Planted(table.assign(y=y), options=options)

    make_null.__name__ = f"{make.__name__}_without_signal"
    return make_null


def make_visits(rng, patient_count=300):
    """Geometric visit counts, in date order. The target is each patient's own noise."""
    patient = rng.permutation(np.repeat(range(patient_count), rng.geometric(0.3, patient_count)))
    height, age, intercept = rng.normal(size=(3, patient_count))[:, patient].round(3)
    y = intercept + 0.4 * rng.normal(size=len(patient))
    return Planted(pd.DataFrame({"patient": patient, "height": height, "age": age, "y": y}))


def make_random_walks(rng, n=1000):
    walks = pd.DataFrame(rng.normal(size=(n, 4)).cumsum(axis=0).round(3), columns=[*"abcy"])
    return Planted(walks.assign(day=range(n)))


WITHOUT_SIGNAL = [*map(remove_signal, WITH_SIGNAL), make_visits, make_random_walks]
WITH_SIGNAL += [make_named_measurement, make_redundant_causes, make_mistyped_labels]


def make_fares(rng, n=1000):
    distance = rng.uniform(1, 20, n).round(2)
    return Planted(
        make_noise(rng, n, 2).assign(km=distance, y=3 + 2 * distance + rng.normal(size=n))
    )


def make_small_effects(rng, n=1500):
    """A rare flag is the most significant column, but five others carry most of the signal."""
    table = pd.DataFrame(rng.normal(size=(n, 5)).round(3), columns=[*"abcde"])
    flag = rng.random(n) < 0.02
    return Planted(
        table.assign(flag=flag, y=draw_labels(rng, 0.6 * table.sum(axis=1) + 5 * flag - 2))
    )


def make_level_shift(rng, n=1400):
    """The weekly pattern is constant, and the level jumps halfway. No feature shows the jump."""
    day = np.arange(n)
    y = 2.0 * (day % 7 < 5) + 3 * (day > n // 2) + 0.4 * rng.normal(size=n)
    return Planted(pd.DataFrame({"day": day, "weekday": day % 7, "y": y}), options={"time": "day"})


def make_five_cities(rng, n=500):
    city, dew_point = np.arange(n) % 5, rng.normal(size=n).round(3)
    y = dew_point + 0.3 * rng.normal(size=5)[city] + 0.5 * rng.normal(size=n)
    table = make_noise(rng, n, 2).assign(city=city, dew_point=dew_point, y=y)
    return Planted(table, options={"group": "city"})

"""Fitting the effects of known columns and events: a penalised regression, with cross-validation to admit each."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tempocast.models.data.series import Floats, Mask
from tempocast.models.effects.apply import on_curve, transformed
from tempocast.models.effects.grid import HighPass, deviations
from tempocast.models.effects.layout import KNOTS

QUANTILES = (0.0, 0.1, 0.25, 0.45, 0.65, 0.8, 0.93, 1.0)  # of the knots
FOLDS = 5
STRAIGHT, BENDS = 1e4, (0.1, 0.003)  # penalties on a curve's changes of slope, relative to its evidence
ABSENT = -1.0
ADMITTED_GAIN, BENT_GAIN = 0.001, 0.01  # the share of the cross-validated error that each must remove
# The seasonal filter ties the folds together, so chance alone can remove the error of about so many rows.
CHANCE_ROWS = 10.0
RARE_EVIDENCE = 40.0  # chi-squared, for a column that is set too seldom to be cross-validated
POOLING = 8.0  # observations that the pooled coefficients count for, in a series' own
OUTLIER = 2.5
# Selection takes time with the cube of the regressors, for each series that has coefficients of its own.
MOST_REGRESSORS, GRAM_CELLS = 240, 120_000


class Term(NamedTuple):
    """One column's, or one event's, regressors."""

    design: Floats  # (series, time, regressor)
    knots: Floats | None = None  # for a curve, whose regressors are the weights of its knots
    is_log: bool = False


class CurveFit(NamedTuple):
    values: list[Floats]  # for each term: (1 + series, regressor), pooled first
    explained: float  # the share of the filtered target's variance, by cross-validation


def curve(x: Floats, *, may_be_log: bool) -> Term:
    """Prices and other positive columns act by their ratios, where the target does."""
    present = x[~np.isnan(x)]
    low, high = (present.min(), present.max()) if len(present) else (0.0, 0.0)
    is_log = bool(may_be_log and 0 < low < high < 30 * low)
    x, present = transformed(x, is_log=is_log), transformed(present, is_log=is_log)
    if high - low <= 1e-9 * abs(high):  # or rounding alone would make a curve, whose knots coincide
        return Term(np.zeros((*x.shape, KNOTS)), np.arange(KNOTS, dtype=np.float64))
    # Partly even, so that no two knots coincide where most values are the same.
    knots = 0.8 * np.quantile(present, QUANTILES) + 0.2 * np.linspace(present.min(), present.max(), KNOTS)
    below, share = on_curve(knots, x)
    places = np.arange(KNOTS) - below[..., None]
    return Term((places == 0) * (1 - share[..., None]) + (places == 1) * share[..., None], knots, is_log)


def fit(target: Floats, terms: list[Term], high_pass: HighPass, *, by_series: bool) -> CurveFit:
    kept = _strongest(target, terms, high_pass, len(target) if by_series else 1)
    found = _fit(target, [terms[index] for index in kept], high_pass, by_series)
    values = [np.zeros((len(found.values[0]), term.design.shape[-1])) for term in terms]
    for index, each in zip(kept, found.values, strict=True):
        values[index] = each
    return found._replace(values=values)


def _strongest(target: Floats, terms: list[Term], high_pass: HighPass, groups: int) -> list[int]:
    """All terms or, of too many, those that explain the most on their own."""
    widths = np.array([term.design.shape[-1] for term in terms])
    supported = max(int(high_pass.mask.sum()) // 2, 6 * KNOTS)  # more regressors would fit the noise
    if widths.sum() <= (room := min(math.isqrt(GRAM_CELLS // groups), MOST_REGRESSORS, supported)):
        return list(range(len(terms)))
    y = (target / deviations(target, high_pass)).reshape(groups, -1, 1)

    def evidence(term: Term) -> float:
        x = _filtered(term.design, high_pass)[0].reshape(groups, y.shape[1], -1)
        grams, products = x.mT @ x, x.mT @ y
        inverse = np.linalg.pinv(grams, 1e-9, hermitian=True)
        return float((products * (inverse @ products)).sum() - (inverse * grams).sum())  # less what chance explains

    order = np.argsort([-evidence(term) for term in terms])
    return sorted(order[widths[order].cumsum() <= room].tolist())


def _filtered(design: Floats, high_pass: HighPass) -> tuple[Floats, Floats]:
    """The filtered regressors, and each series' means of them, which stand in for blanks."""
    present = high_pass.mask[..., None] & ~np.isnan(design)
    means = np.where(present, design, 0).sum(axis=1, keepdims=True) / present.sum(axis=1, keepdims=True).clip(1)
    return high_pass(np.where(present, design - means, 0)), means


def _fit(target: Floats, terms: list[Term], high_pass: HighPass, by_series: bool) -> CurveFit:
    filtered, own_means = _filtered(np.concatenate([term.design for term in terms], axis=-1), high_pass)
    penalties = [BENDS[0] if term.knots is not None else 0.0 for term in terms]
    residuals = target
    for _ in range(2):  # the second pass weighs outliers down
        scale = deviations(residuals, high_pass)
        excess = np.abs(residuals) / scale / OUTLIER if residuals is not target else np.ones(1)
        weights = 1 / scale / np.sqrt(excess.clip(1))
        regression = _Regression.of(target * weights, filtered * weights[..., None], terms, high_pass, by_series)
        residuals = target - np.einsum("stp,sp->st", filtered, _of_series(regression.solve(penalties), len(target)))
    penalties = regression.selected(penalties)
    values = regression.solve(penalties) * regression.shrinkage(penalties)
    edges = np.cumsum([term.design.shape[-1] for term in terms])[:-1]
    # A term's mean over the rows is zero, so that taking it out leaves the level where it is.
    means = np.concatenate([own_means.mean(axis=0), own_means[:, 0]])[: len(values)]
    parts = [
        part - (part * mean).sum(axis=1, keepdims=True) * (term.knots is not None)
        for term, part, mean in zip(terms, np.split(values, edges, axis=1), np.split(means, edges, axis=1), strict=True)
    ]
    return CurveFit(parts, 1 - regression.error(penalties) / (regression.total + 1e-300))


def _of_series(values: Floats, count: int) -> Floats:
    return values[1:] if len(values) > 1 else values.repeat(count, axis=0)


@dataclass
class _Regression:
    """Normal equations by fold and group. A group is a series, or all of them."""

    grams: Floats  # (fold, group, regressor, regressor)
    products: Floats  # (fold, group, regressor)
    total: float
    rows: float  # in a group
    terms: list[Term]
    pooling: float = POOLING

    @classmethod
    def of(cls, y: Floats, x: Floats, terms: list[Term], high_pass: HighPass, by_series: bool) -> "_Regression":
        length, groups = y.shape[1], len(y) if by_series else 1
        folds = np.arange(length) * FOLDS // length  # whole stretches, since an effect can change with the years
        both = np.concatenate([x, y[..., None]], axis=-1)
        blocks = (both[:, folds == fold].reshape(groups, -1, both.shape[-1]) for fold in range(FOLDS))
        sums = np.stack([block.transpose(0, 2, 1) @ block for block in blocks])
        rows = max(high_pass.mask.sum() / groups, 1)
        return cls(sums[..., :-1, :-1], sums[..., :-1, -1], float(sums[..., -1, -1].sum()), rows, terms)

    def selected(self, penalties: list[float]) -> list[float]:
        """Term by term, the simplest form that a richer one does not clearly beat."""
        penalties, chance = list(penalties), CHANCE_ROWS / (self.rows * self.grams.shape[1])
        admitted_gain, bent_gain = max(ADMITTED_GAIN, chance), max(BENT_GAIN, 2 * chance)
        if self.grams.shape[1] > 1:
            self.pooling = min((POOLING, 30 * POOLING, 1e9), key=lambda pooling: self.error(penalties, pooling))
        for index, term in enumerate(self.terms):

            def error(penalty: float, index: int = index) -> float:
                return self.error([*penalties[:index], penalty, *penalties[index + 1 :]])

            form, least = (0.0, error(0.0)) if term.knots is None else (STRAIGHT, error(STRAIGHT))
            for bend in BENDS if term.knots is not None else ():
                if (bent := error(bend)) < least * (1 - bent_gain):
                    form, least = bend, bent
            penalties[index] = form
            if least > error(ABSENT) * (1 - admitted_gain) and not self._is_rare_and_strong(penalties, index):
                penalties[index] = ABSENT
        return penalties

    def _is_rare_and_strong(self, penalties: list[float], index: int) -> bool:
        first = sum(term.design.shape[-1] for term in self.terms[:index])
        own = slice(first, first + self.terms[index].design.shape[-1])
        by_fold = np.trace(self.grams.sum(axis=1)[:, own, own], axis1=1, axis2=2)
        without = [*penalties[:index], ABSENT, *penalties[index + 1 :]]
        gain = self._loss(self.solve(without)[None]) - self._loss(self.solve(penalties)[None])
        return bool(by_fold.max() > 0.6 * by_fold.sum() and gain > RARE_EVIDENCE)

    def solve(self, penalties: list[float]) -> Floats:
        """(1 + group, regressor): the pooled coefficients, then each series' own if there are groups."""
        return np.asarray(
            self._solve(self.grams.sum(axis=0)[None], self.products.sum(axis=0)[None], penalties, self.pooling)[0]
        )

    def error(self, penalties: list[float], pooling: float | None = None) -> float:
        return self._loss(self._without_folds(penalties, pooling or self.pooling))

    def shrinkage(self, penalties: list[float]) -> float:
        """How much of the fitted effects held on the folds that they were not fitted on."""
        values = self._without_folds(penalties, self.pooling)[:, -self.grams.shape[1] :]
        promised = float((values * (self.grams @ values[..., None])[..., 0]).sum())
        held = float((values * self.products).sum())
        return min(max((held + RARE_EVIDENCE / 4) / (promised + RARE_EVIDENCE / 4), 0.2), 1.0)

    def _without_folds(self, penalties: list[float], pooling: float) -> Floats:
        grams, products = (each.sum(axis=0) - each for each in (self.grams, self.products))
        return self._solve(grams, products, penalties, pooling)

    def _loss(self, values: Floats) -> float:
        values = values[:, -self.grams.shape[1] :]
        fitted = (self.grams @ values[..., None])[..., 0]
        return self.total + float((values * (fitted - 2 * self.products)).sum())

    def _solve(self, grams: Floats, products: Floats, penalties: list[float], pooling: float) -> Floats:
        whole = grams.sum(axis=1, keepdims=True)
        penalty, used = self._penalty(penalties)
        keep = used[:, None] & used

        def solved(matrix: Floats, vector: Floats) -> Floats:
            matrix = np.where(keep, matrix, np.eye(len(used)))
            return np.asarray(np.linalg.solve(matrix, (vector * used)[..., None])[..., 0], np.float64)

        pooled = solved(whole + penalty, products.sum(axis=1, keepdims=True))
        if grams.shape[1] == 1:
            return pooled
        # The prior has the shape of a series' own evidence, so it pulls alike whatever the series' unit.
        weight = np.trace(grams, axis1=2, axis2=3) / (np.trace(whole, axis1=2, axis2=3) + 1e-300) + 1e-12
        prior = (whole * pooling / self.rows + penalty) * weight[..., None, None]
        change = solved(grams + prior, products - (grams @ pooled[..., None])[..., 0])
        return np.concatenate([pooled, pooled + change], axis=1)

    def _penalty(self, penalties: list[float]) -> tuple[Floats, Mask]:
        """The penalty's matrix, and which regressors take part."""
        information = np.diagonal(self.grams.sum(axis=(0, 1)))
        matrix, used, first = np.zeros((len(information),) * 2), np.zeros(len(information), bool), 0
        for term, penalty in zip(self.terms, penalties, strict=True):
            own = slice(first, first := first + term.design.shape[-1])
            evidence = information[own].mean()
            used[own] = penalty != ABSENT and evidence > 0
            matrix[own, own] = np.eye(own.stop - own.start) * evidence * (1e-6 if term.knots is not None else 0.01)
            if term.knots is not None:
                gaps = np.diff(term.knots) / np.ptp(term.knots) * (KNOTS - 1)
                bends = np.diff(np.diff(np.eye(KNOTS), axis=0) / gaps[:, None], axis=0)
                matrix[own, own] += max(penalty, 0) * evidence * bends.T @ bends
        return matrix, used

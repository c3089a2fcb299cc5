import re
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from made_up import ARCHITECTURES, COLUMNS, DAILY, SHOPS, plain, settings, shop, train_briefly, trained, untrained

from tempocast.models.data.calendar import Calendar
from tempocast.models.data.series import Panel
from tempocast.models.data.stats import DatasetStats
from tempocast.models.errors import ModelError
from tempocast.models.evaluation import comparison, sensitivity
from tempocast.models.settings import ModelSettings
from tempocast.models.sizing import budgets, memory
from tempocast.models.sizing.defaults import plan
from tempocast.models.training.profiling import peak_allocation
from tempocast.models.training.train import train

shapes = st.fixed_dictionaries(
    {
        "architecture": st.sampled_from(ARCHITECTURES),
        "horizon": st.sampled_from([1, 3, 12, 48, 200]),
        "known": st.sampled_from([(), ("promotion",), ("weather", "promotion")]),
        "quality": st.sampled_from(["standard", "best"]),
    },
    optional={"kernel_size": st.integers(2, 4), "levels": st.integers(1, 6), "channels": st.integers(1, 64)},
)
calendars = st.sampled_from(["h", "D", "W", "MS", "YS"]).map(Calendar)


def measured(config):
    """The weights, state and peak of a built model, from its real tensors."""
    model = untrained(config)
    series = model.signature.align(shop(0, 20, start=0), COLUMNS)
    state = model.advance(model.empty(1), [series.window(0, 19)])

    def step_and_forecast():
        model.predict(
            model.advance(state, [series.window(19, 20)]), np.array([19]), model.signature.future(series, 19)[None]
        )

    weights = sum(each.nbytes for network in model.networks for each in network.parameters())
    weights += model.effects.coefficients.nbytes
    return weights, len(state.tobytes()), peak_allocation(step_and_forecast)


@hypothesis_settings(derandomize=True, deadline=None, max_examples=80)
@given(shapes, calendars)
def test_the_report_matches_the_real_tensors(shape, calendar):
    config = plan(ModelSettings(**shape), calendar, COLUMNS)
    report = memory.report(config, series=1)
    weights, state, peak = measured(config)
    assert (report.weights_bytes, report.state_bytes) == (weights, state)
    assert peak <= report.peak_bytes <= 1.2 * peak


@hypothesis_settings(derandomize=True, deadline=None, max_examples=80)
@given(shapes, calendars, st.none() | st.integers(2000, 300_000), st.none() | st.integers(300, 20_000))
def test_a_built_model_never_exceeds_its_budgets(shape, calendar, memory_budget, state_budget):
    budgets = {"memory_budget": memory_budget, "state_budget": state_budget}
    try:
        config = plan(ModelSettings(**shape, **budgets), calendar, COLUMNS)
    except ModelError as refusal:
        smallest = {name: int(size) for name, size in re.findall(r"`(\w+)` is (\d+) bytes", str(refusal))}
        budgets |= smallest
        config = plan(ModelSettings(**shape, **budgets), calendar, COLUMNS)
        for name, size in smallest.items():
            with pytest.raises(ModelError):
                plan(ModelSettings(**shape, **budgets | {name: size - 1}), calendar, COLUMNS)
    weights, state, peak = measured(config)
    assert state <= (budgets["state_budget"] or state)
    assert weights + state + peak <= (budgets["memory_budget"] or np.inf)
    assert config.channels == shape.get("channels", config.channels)


def test_the_states_that_a_model_makes_take_the_bytes_that_were_reported():
    model, count = untrained(plan(ModelSettings(horizon=12), Calendar("MS"))), 2000
    rows = [plain(each, start=600) for each in np.random.default_rng(0).normal(size=(count, 40))]
    model.advance(model.empty(1), rows[:1])  # which compiles the smoothers
    tracemalloc.start()
    try:
        states = model.advance(model.empty(count), rows)
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert held == pytest.approx(count * model.card.memory(count).state_bytes, rel=0.02)
    assert len(set(model.predict(states, np.full(count, 639), np.empty((count, 12, 0))).mean[:, 0])) == count


def test_a_plan_matches_the_trained_model():
    planned = plan(settings(known=("promotion", "weather")), DAILY, COLUMNS, DatasetStats(series=10, longest=300))
    assert memory.report(planned, 10) == memory.report(trained("tcn").config, 10)


def test_the_longest_receptive_field_is_the_last_that_fits():
    budget = ModelSettings(horizon=12, state_budget="6KB")
    deepest = budgets.deepest(plan(budget, Calendar("MS")), budget, channels=4)
    deeper = deepest.model_copy(update={"levels": deepest.levels + 1})
    assert budgets.state_bytes(deepest) <= 6000 < budgets.state_bytes(deeper)


@pytest.mark.parametrize("basis", ["state", "memory", "parameters"])
def test_compared_entries_fill_their_size_with_the_same_smoothers(basis):
    wanted = ModelSettings(horizon=7)
    for entry in comparison.entries(wanted, ARCHITECTURES, basis, [], DAILY, COLUMNS, DatasetStats(longest=300)):
        config = plan(entry.settings, DAILY, COLUMNS, DatasetStats(longest=300))
        assert config.seasons == (7,)
        assert comparison.SIZES[basis](config) == entry.used <= entry.size
        assert entry.used > 0.85 * entry.size or config.channels == comparison.WIDEST


def test_the_pareto_front_drops_what_is_larger_and_no_better():
    assert comparison.pareto_front([(1, 5), (2, 5), (2, 3), (3, 4), (9, 1)]) == [True, False, True, False, True]


def test_auto_picks_an_architecture_within_the_budget():
    model = train_briefly(SHOPS, settings(architecture="auto", channels=None, state_budget=1300))
    assert model.state_dtype.itemsize <= 1300
    assert model.card.scores.relative_sql < 1


@pytest.fixture(scope="module")
def echoing():
    """Each value echoes the one 20 steps before it."""
    y = np.random.default_rng(0).normal(size=(20, 2200))
    for step in range(20, 2200):
        y[:, step] += 0.9 * y[:, step - 20]
    return Panel(DAILY, (), [plain(each) for each in y])


def test_lookback_finds_a_planted_lag(echoing):
    model = train(echoing, settings(horizon=1, seasons=(), quality="standard", channels=16, dropout=0))
    found = sensitivity.measure(model, [one.window(one.start, one.start + 400) for one in echoing.series])
    assert max(found.profile, key=lambda lag: lag.share).lag == 20
    assert sum(lag.share for lag in found.profile) == pytest.approx(1)
    assert 20 <= found.steps < 400


def test_a_recurrent_model_has_a_lookback_too():
    walks = [plain(each) for each in np.random.default_rng(0).normal(size=(20, 300)).cumsum(axis=1)]
    found = sensitivity.measure(train(Panel(DAILY, (), walks), settings(architecture="lstm", seasons=())), walks)
    assert found.receptive_field is None
    assert found.profile[0].share > 0.3  # a random walk's best forecast is its last value


@pytest.mark.parametrize(
    ("changes", "words"), [({"levels": 1}, "shorter than the season of 7"), ({"levels": 6}, "longer than the history")]
)
def test_an_ill_fitting_receptive_field_is_noted(changes, words):
    card = train_briefly(Panel(DAILY, (), [plain(np.arange(40) % 7)]), settings(**changes)).card
    assert any(words in note.text for note in card.notes)

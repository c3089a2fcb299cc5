import pytest
from made_up import COLUMNS, DAILY, shop, untuned

from tempocast.models.data.series import Panel
from tempocast.models.evaluation.gate import RejectedError, _by_own_scores
from tempocast.models.training.train import train

SHOPS = [shop(seed, 200) for seed in range(20)]


def through(days):
    return Panel(DAILY, COLUMNS, [one.window(one.start, one.start + days) for one in SHOPS])


@pytest.fixture(scope="module")
def incumbent():
    return train(through(180), untuned(known=("promotion",)))


def test_as_good_a_model_is_accepted_on_rows_new_to_both(incumbent):
    gate_result = train(through(190), untuned(known=("promotion",)), incumbent=incumbent).card.gate_result
    assert gate_result.accepted
    assert gate_result.windows == 40  # 20 series from days 180 and 187
    assert gate_result.sql == pytest.approx(gate_result.incumbent_sql, rel=0.2)


def test_a_model_blind_to_promotions_is_rejected(incumbent):
    with pytest.raises(RejectedError) as rejection:
        train(through(200), untuned(), incumbent=incumbent)
    assert rejection.value.result.sql > 1.5 * rejection.value.result.incumbent_sql


def test_without_new_rows_a_model_stands_on_its_own_scores(incumbent):
    assert train(through(180), untuned(), incumbent=incumbent).card.gate_result.accepted
    with pytest.raises(RejectedError, match="Too few rows"):
        train(through(180), untuned(cap=0.5), incumbent=incumbent)


def test_scores_of_format_1_against_another_baseline_do_not_move_the_limit(incumbent):
    def card(relative_sql, seasons, stored_format=2):
        scores = incumbent.card.scores
        scores = scores.model_copy(update={"sql": relative_sql * scores.seasonal_naive.sql})
        config = incumbent.card.config.model_copy(update={"seasons": seasons})
        return incumbent.card.model_copy(update={"scores": scores, "config": config, "format": stored_format})

    incumbents = card(2, (7,), 1), card(2, (30,)), card(2, (30,), 1), card(2, (), 1)
    assert [_by_own_scores(card(2, (7,)), each).accepted for each in incumbents] == [True, True, False, False]

import pytest
from made_up import COLUMNS, DAILY, settings, shop

from tempocast.models.data.series import Panel
from tempocast.models.evaluation.gate import RejectedError
from tempocast.models.training.train import train

SHOPS = [shop(seed, 200) for seed in range(20)]


def through(days):
    return Panel(DAILY, COLUMNS, [one.window(one.start, one.start + days) for one in SHOPS])


@pytest.fixture(scope="module")
def rival():
    return train(through(180), settings(known=("promotion",)))


def test_as_good_a_model_is_accepted_on_rows_new_to_both(rival):
    verdict = train(through(190), settings(known=("promotion",)), rival=rival).card.verdict
    assert verdict.accepted
    assert verdict.windows == 40  # 20 series from days 180 and 187
    assert verdict.sql == pytest.approx(verdict.rival_sql, rel=0.2)


def test_a_model_blind_to_promotions_is_rejected(rival):
    with pytest.raises(RejectedError) as rejection:
        train(through(200), settings(), rival=rival)
    assert rejection.value.verdict.sql > 1.5 * rejection.value.verdict.rival_sql


def test_without_new_rows_a_model_stands_on_its_own_scores(rival):
    assert train(through(180), settings(), rival=rival).card.verdict.accepted
    with pytest.raises(RejectedError, match="Too few rows"):
        train(through(180), settings(cap=0.5), rival=rival)

"""Coverage is counted over 400 synthetic studies, which leaves a standard error of 1%."""

import numpy as np
import pytest
from scipy import stats

import apnet
from apnet.errors import InputError
from apnet.metrics.accuracy import difference, samples
from apnet.metrics.intervals import Decibels, Mean, Rate, unseen_chance

STUDIES, SYMBOLS, BURST = 400, 80, 20
SMALL = {"aps": 4, "users": 3, "pilots": 2, "iterations": 3, "power_dbm": -5, "quiet": True}


def measure(draw, truth):
    """The coverage, and the typical width over that of an ideal interval."""
    rng = np.random.default_rng(1)
    value, low, high = np.array([draw(rng) for _ in range(STUDIES)]).T
    assert (low <= value).all() and (value <= high).all()
    return np.mean((low <= truth) & (truth <= high)), np.median(high - low) / (3.92 * value.std())


def rate(errors, burst=BURST):
    return Rate(np.asarray(errors, float), np.full(len(errors), float(SYMBOLS)), burst)


def bursts(rng, frames, chance):
    """15 errors on average, in the frames that have any."""
    return (rng.random(frames) < chance) * rng.integers(5, 26, frames)


@pytest.mark.parametrize("frames", [5, 50, 1000])
@pytest.mark.parametrize("chance", [0.001, 0.01, 0.1, 0.9])
def test_clustered_errors_are_covered(frames, chance):
    coverage, width = measure(
        lambda rng: rate(bursts(rng, frames, chance)).interval(), chance * 15 / SYMBOLS
    )
    assert coverage >= 0.93
    assert width < 1.3 or frames * chance < 10


def test_a_binomial_interval_would_fail_on_such_errors():
    def binomial(rng):
        errors, trials = bursts(rng, 1000, 0.01).sum(), 1000 * SYMBOLS
        return errors / trials, *stats.binomtest(errors, trials).proportion_ci()

    assert measure(binomial, 0.01 * 15 / SYMBOLS)[0] < 0.6


@pytest.mark.parametrize("errors", [0, 1, 7, 60])
def test_independent_errors_get_clopper_and_pearsons_interval(errors):
    wrong = 1.0 * (np.arange(1000) < errors)
    _, low, high = Rate(wrong, np.ones(1000), 1).interval()
    assert (low, high) == pytest.approx(stats.binomtest(errors, 1000).proportion_ci(), rel=0.02)


def test_the_ends_of_the_scale():
    assert rate([0] * 1000).interval() == pytest.approx((0, 0, 3.69 * BURST / 80_000), rel=0.01)
    assert rate([SYMBOLS] * 10).interval() == pytest.approx((1, 0.025**0.1, 1))
    assert rate([3]).interval() == (3 / SYMBOLS, None, None)
    assert Decibels(np.zeros(4), np.ones(4)).interval() == (-300, -300, -300)


def test_a_symmetric_sample_gets_students_interval_whatever_groups_are_unused():
    values = np.array([-3, -1, 0, 1, 3]) + 7.0
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    interval = Mean(np.pad(values, 3), np.pad(np.ones(5), 3)).interval()
    assert interval == pytest.approx((7, *expected))


@pytest.mark.parametrize("drops", [100, 1000])
def test_nmse_is_covered_where_a_few_drops_hold_most_power(drops):
    def draw(rng):
        power = rng.lognormal(0, 1.5, drops)
        return Decibels(0.01 * power * rng.lognormal(-0.5, 1, drops), power).interval()

    assert measure(draw, -20)[0] >= 0.93


@pytest.mark.parametrize("chance", [0.001, 0.01, 0.1])
def test_paired_error_rates_are_covered(chance):
    def draw(rng):
        common = rng.integers(0, 50, 500)
        worse, better = bursts(rng, 500, 2 * chance), bursts(rng, 500, chance)
        return rate(common + worse).minus(rate(common + better))

    coverage, width = measure(draw, chance * 15 / SYMBOLS)
    assert coverage >= 0.93
    assert width < 1.3 or chance < 0.1


@pytest.mark.parametrize("drops", [30, 100, 1000])
def test_a_difference_that_lies_in_rare_failures_is_covered(drops):
    risk = {"failure": -22, "chance": unseen_chance(drops)}

    def draw(rng):
        level, ones = rng.normal(-25, 3, drops), np.ones(drops)
        failures = (rng.random(drops) < 0.01) * rng.uniform(0, 6, drops)
        return Mean(level + failures, ones, **risk).minus(Mean(level, ones, **risk))

    assert measure(draw, 0.03)[0] >= 0.93


@pytest.mark.parametrize("shared", [200, 50, 0])
def test_differences_are_covered_however_many_frames_are_shared(shared):
    def draw(rng):
        level = rng.normal(0, 5, 400)
        first, second = (np.isin(range(400), range(a, a + 200)) * 1.0 for a in (0, 200 - shared))
        return Mean((level + rng.normal(1, 0.1, 400)) * first, first).minus(
            Mean(level * second, second)
        )

    coverage, width = measure(draw, 1)
    assert coverage >= 0.93 and width < 1.3


@pytest.mark.parametrize("sizes", [{"drops": 40, "frames": 2}, {"frames": 40}])
def test_a_studys_differences(sizes):
    results = apnet.simulate(
        receiver=["pilot", "vbep", "genie"], topology=["grid", "stripe"], **SMALL, **sizes
    )
    summary, table = results.summary, results.differences.set_index("point")
    assert table.reference.to_dict() == {1: 0, 2: 0, 3: 2, 4: 0}
    assert table.ser[3] == summary.ser[3] - summary.ser[2]
    assert np.isnan(table.ser[4])
    paired = table.nmse_frame_db_high[3] - table.nmse_frame_db_low[3]
    assert 0 < paired < (summary.nmse_frame_db_high[3] - summary.nmse_frame_db_low[3]) / 3
    for figure, row in results.difference(3, 2).iterrows():
        assert row.tolist() == table.loc[3, [figure, f"{figure}_low", f"{figure}_high"]].tolist()


def test_the_sample_is_of_drops_where_there_are_several():
    results = apnet.simulate(receiver="pilot", drops=[1, 4], frames=200, **SMALL)
    widths = results.summary.nmse_frame_db_high - results.summary.nmse_frame_db_low
    assert widths[1] > 3 * widths[0]
    assert results.differences.empty
    with pytest.raises(InputError, match="cannot be paired"):
        results.difference(1, 0)


def test_two_rates_differ_by_at_most_one():
    rate = Rate(np.array([0.0, 9]), np.array([10.0, 10]), 10)
    assert rate.minus(Rate(np.zeros(2), rate.denominators, 10)) == (0.45, -1, 1)


def sampled(error, power, frames=1, **changes):
    """The samples of a point of eight users, from each drop's error and power in a frame."""
    drops = len(error)
    row = {"drops": drops, "frames": frames, "frames_run": drops * frames, "users": 8}
    row |= {
        "bound": False,
        "dead_aps": None,
        "apnet_version": None,
        "bits_per_symbol": 2,
        "symbols": 10,
    } | changes
    sums = {"error": error, "power": power, "frame_db": 10 * np.log10(error / power)}
    sums |= {"frames": np.ones(drops), "diverged": ~(error < 10 * power)}
    return samples(row, {f"drop.{name}": frames * one for name, one in sums.items()})


def failing(rng, power, floor, chance):
    """Errors of a noise floor, but for failures of 1% to all of the power, even in decibels."""
    size = power * 10 ** rng.uniform(-2, 0, len(power))
    return np.where(rng.random(len(power)) < chance, size, floor)


@pytest.mark.parametrize("drops", [10, 30, 100])
@pytest.mark.parametrize("chance", [0.003, 0.03])
@pytest.mark.parametrize("floor", [1e-3, 1e-5])
def test_nmse_is_covered_though_no_failed_frame_was_seen(drops, chance, floor):
    def study(rng):
        power = rng.lognormal(-0.5, 1, drops)
        return sampled(failing(rng, power, floor, chance), power), sampled(floor + 0 * power, power)

    floor_db, failure = 10 * np.log10(floor), 0.99 / np.log(100)
    nmse_db = 10 * np.log10((1 - chance) * floor + chance * failure)
    assert measure(lambda rng: study(rng)[0]["nmse_db"].interval(), nmse_db)[0] >= 0.93
    assert measure(lambda rng: difference(*study(rng))["nmse_db"], nmse_db - floor_db)[0] >= 0.93
    rise = chance * (-10 - floor_db - 5 / np.log(10))
    assert measure(lambda rng: difference(*study(rng))["nmse_frame_db"], rise)[0] >= 0.9


@pytest.mark.parametrize("frames", [1, 20])
def test_clean_drops_leave_room_for_the_failures_that_they_may_have_missed(frames):
    chance = stats.binomtest(0, 100).proportion_ci().high
    found = sampled(np.full(100, 1e-5), np.ones(100), frames)["nmse_db"].interval()
    assert found == pytest.approx((-50, -50, 10 * np.log10((1 - chance) * 1e-5 + chance * 4 / 8)))


def test_a_bound_fails_only_if_two_users_may_send_the_same_symbols():
    def high(**row):
        return sampled(np.full(100, 1e-4), np.ones(100), **row)["nmse_db"].interval().high

    assert high(bound=True) == pytest.approx(-40, abs=0.2)
    assert high(bound=True, symbols=2) == high(bound=False)


def test_divergence_leaves_the_limit_on_its_side_empty():
    sound, wild, lost = (sampled(np.r_[x, [0.01] * 9], np.ones(10)) for x in (0.01, 1e6, np.inf))
    for interval in (wild["nmse_db"].interval(), difference(wild, sound)["nmse_db"]):
        assert interval.low < interval.value and interval.high is None
    value, low, high = difference(sound, wild)["nmse_db"]
    assert low is None and value < high
    assert lost["nmse_db"].interval() == (np.inf, None, None)


def test_differences_compare_the_same_channels_or_are_empty():
    results = apnet.simulate(receiver=["vbep", "genie"], fail_aps=[None, "1,2", "2,1"], **SMALL)
    table = results.differences.set_index("point")
    assert table.reference.to_dict() == {1: 0, 2: 1, 3: 0, 4: 1, 5: 4}
    assert table.index[table.nmse_db.isna()].tolist() == [1]
    assert table.loc[1].dropna().index.str.match("reference|[sb]er(_low|_high)?$").all()
    assert results.difference(1, 0).index.tolist() == ["ser", "ber"]
    assert results.difference(4, 0).empty
    assert table.nmse_db[2] == table.nmse_db[5] == 0 and table.nmse_db[4] < 0


def test_the_summary_names_the_aps_that_go_unscored():
    failures = {"fail_aps": "2,1", "fail_at": [1, 3, 4, 5]}
    results = apnet.simulate(receiver=["pilot", "vbep", "refined"], frames=2, **SMALL, **failures)
    rows = results.summary.astype(object).where(results.summary.notna(), None)
    for number, aps in results.aps.groupby("point"):
        assert (rows.dead_aps[number] or "") == ",".join(map(str, aps.ap[aps.nmse_db.isna()]))

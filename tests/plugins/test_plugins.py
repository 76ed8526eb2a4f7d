"""Users' own classes. Those defined here are named as this file's path, as a user would."""

import re
import shutil
from dataclasses import dataclass, field

import numpy as np
import pytest
from harness import ROOT, estimates, launch, study, summary, table

from apnet.errors import ApError, InputError
from apnet.lanes import layout
from apnet.plugins import Codec, Estimate, Evidence, Fusion, Numbers, Receiver, setting
from apnet.plugins.plain.tables import to_lanes, to_table

SMALL = {"aps": 4, "users": 3, "pilots": 2, "symbols": 4, "frames": 11}
REFIT, GOSSIP, SHORTLIST = (
    f"{ROOT}/examples/{name.lower()}.py:{name}" for name in ("Refit", "Gossip", "Shortlist")
)


def here(name):
    return f"{__file__}:{name}"


def blank(observation):
    """A channel and a table of the right shapes."""
    (frames, antennas, slots), users = observation.y_data.shape, observation.gain.shape[1]
    points = len(observation.constellation)
    return np.zeros((frames, antennas, users)), np.zeros((frames, users, slots, points))


class Flood(Fusion):
    linear = True
    heard = None

    def fuse(self, own, ap, network):
        heard = self.heard or dict.fromkeys(network.neighbours[ap], 0)
        self.heard = yield {n: own + sum(heard.values()) - heard[n] for n in network.neighbours[ap]}
        return own + sum(self.heard.values())


class Doubles(Codec):
    def encode(self, table):
        return table.tobytes()

    def decode(self, data, shape):
        return np.frombuffer(data).reshape(shape)


class Mute(Doubles):
    def encode(self, table):
        return b""


class Census(Receiver):
    """Its channel estimate is the number of APs, and its decision the last point."""

    def run(self, observation):
        channel, table = blank(observation)
        count = yield Numbers(np.ones((len(channel), 1)))
        table[..., 0], table[..., -1] = -np.inf, 0.25
        total = yield Evidence(table)
        np.testing.assert_allclose(total[..., 1] + 0.25 * count[..., None], 0, atol=1e-3)
        assert not np.exp(total[..., 0]).any()
        yield Estimate(channel + count[..., None], total)


class Vandal(Receiver):
    fuses_evidence = False
    visits = 0

    def run(self, observation):
        self.visits += 1
        assert self.visits == 1
        for array in (observation.y_data, observation.sequences, observation.constellation.points):
            assert array.base is None
            assert array.any()
            array[...] = 0
        yield Estimate(blank(observation)[0])


@dataclass(frozen=True)
class Stepper(Receiver):
    iterations: int = 3
    step: float = 1.0

    def run(self, observation):
        for _ in range(self.iterations):
            yield Estimate(blank(observation)[0])


class Strider(Stepper):
    step: float = 2.0


class Tolerant(Stepper):
    tolerance: float = 1e-3  # The codec has such a setting too.


class Listed(Stepper):
    weights: list = field(default_factory=list)


class Unannotated(Stepper):
    pace = setting(1.0, "How fast.")


class Mutable(Strider):
    weights: list = []  # noqa: RUF012


class Constructed(Doubles):
    def __init__(self):
        self.kind = np.float32


class Singles(Constructed):
    def encode(self, table):
        return table.astype(self.kind).tobytes()

    def decode(self, data, shape):
        return np.frombuffer(data, self.kind).reshape(shape)


class Scaled(Constructed):
    scale: float = 1.0


class Clipper(Doubles):
    clip: float = 3.0


class Idle(Receiver):
    pass


FAULTS = {
    r"evidence of shape \(11, 3, 4\); it must be \(F, K, T, S\)": lambda h, t: [
        Evidence(t[..., 0])
    ],
    "evidence with NaN": lambda h, t: [Evidence(t * np.nan)],
    "-inf for every point": lambda h, t: [Evidence(t - np.inf)],
    r"evidence with \+inf": lambda h, t: [Evidence(t + np.inf)],
    "must hold real numbers": lambda h, t: [Evidence(t + 0j)],
    r"channel of shape .* \(F, M, K\)": lambda h, t: [Estimate(h.mT)],
    "channel with NaN": lambda h, t: [Estimate(h * np.nan)],
    "channel of type NoneType": lambda h, t: [Estimate(None)],
    "a belief, or none": lambda h, t: [Estimate(h), Estimate(h, t)],
    r"Numbers of shape \(11,\)": lambda h, t: [Numbers(np.ones(len(h)))],
    "Numbers of 8 bits": lambda h, t: [Numbers(h[:, 0], bits=8)],
    "frames are not": lambda h, t: [Numbers(h[:, 0], np.arange(len(h)))],
    "yielded a ndarray": lambda h, t: [t],
}


class Faulty(Receiver):
    fault: int = 0

    def run(self, observation):
        yield from list(FAULTS.values())[self.fault](*blank(observation))


class Undecided(Receiver):
    def run(self, observation):
        yield Evidence(blank(observation)[1])


class Returner(Receiver):
    def run(self, observation):
        return Estimate(*blank(observation))


class LateReturner(Receiver):
    def run(self, observation):
        yield Estimate(*blank(observation))
        return Estimate(*blank(observation))


class Quitter(Receiver):
    def run(self, observation):
        for _ in range(1 + observation.gain[0].argmax()):
            yield Estimate(*blank(observation))


class Crasher(Receiver):
    def run(self, observation):
        yield {}["my key"]


class Shouter(Fusion):
    def fuse(self, own, ap, network):
        yield dict.fromkeys(range(len(network)), own)


class Forgetful(Fusion):
    def fuse(self, own, ap, network):
        yield {}


class Unencoded(Doubles):
    def encode(self, table):
        return table


class Flat(Doubles):
    def decode(self, data, shape):
        return np.frombuffer(data)


def test_the_docs_show_the_examples_as_they_are():
    shown = re.findall(r"```python\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.DOTALL)
    examples = [file.read_text() for file in (ROOT / "examples").glob("*.py")]
    assert len(shown) == 3 and all(any(code in text for text in examples) for code in shown)


def test_the_example_receiver_beats_the_pilots_and_pays_for_its_messages():
    pilot, own = summary(receiver=["pilot", REFIT], iterations=6, drops=32, frames=1)
    assert own["nmse_frame_db"] < pilot["nmse_frame_db"] - 2
    assert own["ser"] < pilot["ser"]
    assert own["bits_per_frame"] == 6 * 48 * 8 * 10 * 3 * 32


def test_three_ranks_give_what_one_process_does(tmp_path):
    """The classes are a module in the current folder, a relative path and an absolute one."""
    shutil.copy(ROOT / "examples/refit.py", tmp_path / "mine.py")
    shutil.copytree(ROOT / "examples", tmp_path / "my code")
    settings = SMALL | {"iterations": 3, "trust": 0.5, "margin": 3, "loss": 0.2, "codec": SHORTLIST}
    flags = [word for name, value in settings.items() for word in (f"--{name}", value)]
    own = ["--receiver", "mine:Refit", "--fusion", "my code/gossip.py:Gossip", "--out", "out"]
    job = launch(*flags, *own, ranks=3, cwd=tmp_path)
    assert job.returncode == 0, job.stderr
    (spread,) = table(tmp_path / "out", "summary")
    (alone,) = summary(receiver=REFIT, fusion=GOSSIP, **settings)
    for name in ("nmse_db", "ser", "bits_per_frame", "trust", "margin", "rounds"):
        assert float(spread[name]) == pytest.approx(alone[name], rel=1e-9)
    assert alone["bits_per_frame"] == 3 * 4 * 8 * (3 * 4 * 4)


@pytest.mark.parametrize(
    "more",
    [{}, {"loss": 0.3}, {"delay": 1}, {"codec": "natural"}, {"receiver": "gaussian"}],
    ids=str,
)
def test_a_rule_written_in_numpy_equals_the_built_in_one(more):
    settings = SMALL | {"receiver": "vbep", "iterations": 4, "bits": 64} | more
    own, built_in = (estimates(fusion=name, **settings) for name in (here("Flood"), "flood"))
    np.testing.assert_allclose(own["channel"], built_in["channel"], rtol=1e-8)


@pytest.mark.parametrize("fusion", ["consensus", "central", "routed"])
@pytest.mark.parametrize("loss", [0, 0.3])
def test_a_lossless_codec_changes_nothing(fusion, loss):
    settings = SMALL | {"receiver": "vbep", "iterations": 4, "fusion": fusion, "loss": loss}
    settings |= {"drops": 3, "power_dbm": 4}
    own, built_in = estimates(codec=here("Doubles"), **settings), estimates(bits=64, **settings)
    np.testing.assert_allclose(own["channel"], built_in["channel"], rtol=1e-8)


def test_traffic_is_what_the_codec_wrote():
    settings = SMALL | {"receiver": "vbep", "iterations": 2}
    doubles, mute = summary(codec=[here("Doubles"), here("Mute")], **settings)
    assert doubles["bits_per_frame"] == 2 * 8 * (3 * 4 * 4 * 64)
    assert mute["messages_per_frame"] == mute["bits_per_frame"] == 0
    assert mute["nmse_db"] == summary(fusion="none", **settings)[0]["nmse_db"]


@pytest.mark.parametrize("fusion", ["central", "raw"])
def test_sums_are_exact_and_a_point_can_be_ruled_out(fusion):
    found = estimates(receiver=here("Census"), fusion=fusion, power_dbm=0, noise_dbm=0, **SMALL)
    np.testing.assert_allclose(found["channel"], 4)
    np.testing.assert_allclose(np.angle(found["symbols"]), np.pi / 4)


def test_ruling_points_out_keeps_the_odds_of_the_rest():
    rng = np.random.default_rng(0)
    logs = rng.normal(scale=3, size=(200, 4))
    logs[np.arange(200), rng.integers(4, size=200)] = rng.choice([-np.inf, -1e300], 200)
    ratios = to_lanes(logs, "", logs.shape, "")
    found = to_table(layout.pack(layout.unpack(ratios, 200).astype(np.float32)), 200)
    np.testing.assert_allclose(np.exp(found), np.exp(logs - logs.max(1, keepdims=True)), rtol=1e-3)


def test_an_ap_has_its_own_instance_and_its_own_copy_of_the_data():
    (row,) = summary(receiver=here("Vandal"), **SMALL)
    assert (row["nmse_db"], row["ser"], row["bits_per_frame"]) == (pytest.approx(0), None, 0)


def test_each_class_keeps_its_defaults_until_a_value_is_given():
    receivers = [here("Stepper"), here("Strider"), "vbep"]
    rows = summary(receiver=receivers, **SMALL)
    assert [(r["step"], r["iterations"]) for r in rows] == [(1, 3), (2, 3), (None, 20)]
    rows = summary(receiver=receivers[1:], step=["4", 5], iterations=2, **SMALL)
    assert [(r["step"], r["iterations"]) for r in rows] == [(4, 2), (5, 2), (None, 2)]
    assert summary(receiver="pilot", codec=here("Clipper"), **SMALL)[0]["clip"] == 3


def test_an_inherited_constructor_runs():
    (row,) = summary(receiver="vbep", iterations=2, codec=here("Singles"), **SMALL)
    assert row["bits_per_frame"] == 2 * 8 * (3 * 4 * 4 * 32)


def test_edited_code_does_not_extend_an_old_study(tmp_path):
    file = tmp_path / "mine.py"
    settings = SMALL | {"receiver": f"{file}:Refit", "iterations": 1}
    shutil.copy(ROOT / "examples/refit.py", file)
    study(tmp_path / "out", **settings)
    file.write_text(file.read_text().replace("self.trust *", "2 * self.trust *"))
    with pytest.raises(InputError, match="another version"):
        study(tmp_path / "out", **settings)


@pytest.mark.parametrize(("fault", "message"), list(enumerate(FAULTS)))
def test_a_wrong_request_is_named(fault, message):
    with pytest.raises(InputError, match=f"Faulty .*{message}"):
        summary(receiver=here("Faulty"), fault=fault, **SMALL)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"receiver": "no_such_module:A"}, "no module 'no_such_module'"),
        ({"receiver": "no_such_package.module:A"}, "no module 'no_such_package.module'"),
        ({"receiver": ":A"}, "no module ''"),
        ({"receiver": "absent.py:A"}, "no file .*absent.py"),
        ({"receiver": "mine.py"}, "add the name of the class"),
        ({"receiver": REFIT + "s"}, "no class 'Refits'. Its receiver classes: Refit"),
        ({"receiver": GOSSIP}, "must subclass apnet.plugins.Receiver"),
        ({"codec": here("blank")}, "must subclass apnet.plugins.Codec"),
        ({"receiver": here("Idle")}, "must define the method `run`"),
        ({"receiver": here("Undecided")}, "yielded no estimate"),
        ({"receiver": here("Returner")}, "yielded no estimate"),
        ({"receiver": here("LateReturner")}, "would not be scored"),
        ({"receiver": here("Unannotated")}, "faulty setting: 'pace'"),
        ({"receiver": here("Mutable")}, "faulty setting: .* weights"),
        ({"codec": here("Scaled")}, "must not define __init__"),
        ({"receiver": here("Quitter")}, "needs the same number"),
        ({"receiver": here("Listed")}, "'weights' a default"),
        ({"receiver": here("Tolerant")}, "another use for tolerance"),
        ({"receiver": here("Stepper"), "step": "long"}, "step cannot be 'long'"),
        ({"fusion": here("Shouter")}, "no link between them"),
        ({"fusion": here("Forgetful")}, "returned a total of type NoneType"),
        ({"fusion": here("Forgetful"), "codec": "natural"}, "linear = True"),
        ({"codec": here("Unencoded")}, "must encode to bytes"),
        ({"codec": here("Flat")}, r"decoded a table of shape \(48,\)"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_class_is_named(settings, message):
    with pytest.raises(InputError, match=message):
        summary(**SMALL | {"receiver": "vbep"} | settings)


def test_users_exceptions_keep_their_tracebacks(tmp_path, monkeypatch):
    with pytest.raises(ApError, match="AP 0") as caught:
        summary(receiver=here("Crasher"), **SMALL)
    assert isinstance(caught.value.__cause__, KeyError)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "elsewhere")  # so that the search path is restored
    (tmp_path / "needy.py").write_text("import absent_dependency")
    with pytest.raises(ModuleNotFoundError, match="absent_dependency"):
        summary(receiver="needy:A")


def test_the_printed_algorithm_becomes_vbep_with_its_three_departures():
    settings = {"iterations": 6, "bits": 64, "frames": 8}
    printed = f"{ROOT}/scripts/figures/algorithm_as_printed.py:AsPrinted"
    mended = estimates(receiver=printed, start="pilots", damping=0.5, improper="keep", **settings)
    vbep = estimates(receiver="vbep", **settings)
    np.testing.assert_allclose(mended["channel"], vbep["channel"], rtol=1e-6)

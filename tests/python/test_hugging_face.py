"""from_generator on an IterableDataset of Hugging Face's `datasets`."""

import threading

import pytest

import mirrorfeed as mf
from helpers import epoch_of, host_feed, rows_of, values_of

datasets = pytest.importorskip("datasets")

ROWS = list(range(600))


def stream():
    rows = datasets.Dataset.from_dict({"value": ROWS})
    return rows.to_iterable_dataset(num_shards=3)


def feed_of(source):
    return host_feed(mf.from_generator(source).map(lambda row: row).batch(2))


def rest_of(feed):
    return sum(epoch_of(feed), [])


@pytest.fixture(params=["dataset", "factory"])
def make(request):
    def source():
        own = stream()
        return own if request.param == "dataset" else lambda: own

    return source


def test_learning_specs_loses_no_row(make):
    feed = feed_of(make())
    assert rest_of(feed) == rest_of(feed) == ROWS


def test_a_loaded_state_is_of_one_epoch(make):
    first, second, third = (feed_of(make()) for _ in range(3))
    first.next(), first.next()
    second.load_state_dict(first.state_dict())
    third.load_state_dict(second.state_dict())
    assert [rest_of(third), rest_of(third)] == [ROWS[4:], ROWS]
    second.load_state_dict(third.state_dict())
    assert [rest_of(second), rest_of(second)] == [ROWS, ROWS]


def test_an_epoch_may_be_left(make):
    feed = feed_of(make())
    rest_of(feed)
    feed.next()
    feed.reset(2)
    assert rest_of(feed) == rest_of(feed) == ROWS


def test_the_epoch_is_the_users_or_that_of_the_state():
    own, fresh = stream(), stream()
    first, second = feed_of(own), feed_of(fresh)
    own.set_epoch(3)
    expected = [row["value"] for row in own]
    assert expected != ROWS
    assert rows_of(first.next()) == expected[:2]
    second.load_state_dict(first.state_dict())
    assert rest_of(second) == expected[2:]
    assert fresh.epoch == 0


def test_passes_share_the_users_functions_but_no_position():
    class Identity:
        def __init__(self):
            self.lock = threading.Lock()  # It cannot be copied.

        def __call__(self, row):
            return row

    data = mf.from_generator(stream().map(Identity()))
    ahead, behind = host_feed(data.batch(2)), host_feed(data.batch(2))
    assert rows_of(ahead.next()) == rows_of(behind.next()) == [0, 1]
    assert rest_of(ahead) == rest_of(behind) == ROWS[2:]


def test_an_iterable_may_put_off_a_load():
    class Wrapper:
        def __init__(self):
            self.rows = stream()
            self.state_dict = self.rows.state_dict
            self.load_state_dict = self.rows.load_state_dict

        def __iter__(self):
            return iter(self.rows)

    assert values_of(mf.from_generator(Wrapper()).map(lambda row: row)) == ROWS

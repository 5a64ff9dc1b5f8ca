import shutil

import numpy as np
import PIL.Image
import pytest
from albums import scene, write_album
from crossing import crossing_flats
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

import swarmseg as ss
from swarmseg.metrics import matched_accuracy


@pytest.fixture(scope="module")
def album(tmp_path_factory):
    return write_album(tmp_path_factory.mktemp("album"))


def names(count):
    return [f"{number}.jpg" for number in range(count)]


def test_colour_and_texture_both_tell_groups_apart(album):
    paths, kinds = album
    groups = ss.group_images(paths[0].parent, 3)
    assert groups.paths == tuple(paths)
    assert set(groups.labels) == {1, 2, 3}
    assert adjusted_rand_score(kinds, groups.labels) == 1


def test_finds_how_many_kinds_of_picture_there_are(tmp_path):
    rng, paths = np.random.default_rng(0), [tmp_path / name for name in names(30)]
    for at, path in enumerate(paths):
        PIL.Image.fromarray(scene(at % 3, rng)).save(path)
    assert adjusted_rand_score(np.arange(30) % 3, ss.group_images(paths).labels) == 1


def test_photographs_fall_into_their_classes(data):
    paths = sorted((data / "collection").glob("*.jpg"))
    truth = np.array([int(path.stem) // 100 for path in paths])
    labels = ss.group_images(paths, 9).labels
    assert normalized_mutual_info_score(truth, labels) > 0.8
    assert matched_accuracy(labels, truth) > 0.8
    assert (np.diff(np.bincount(labels)[1:]) <= 0).all()


def test_names_and_order_change_nothing(album, tmp_path):
    paths, order = album[0], np.random.default_rng(0).permutation(24)
    copies = [shutil.copy(paths[at], tmp_path / f"{to}.png") for to, at in enumerate(order)]
    first, second = ss.group_images(paths, 5), ss.group_images(copies, 5)
    np.testing.assert_array_equal(second.labels, first.labels[order])
    np.testing.assert_array_equal(second.typicality, first.typicality[order])


def test_many_copies_of_a_picture_do_not_take_over(album):
    paths, kinds = album
    labels = ss.group_images(paths + paths[:1] * 40, 3).labels
    assert adjusted_rand_score([*kinds, *[kinds[0]] * 40], labels) == 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("distinct", [1, 2, 3])
def test_too_few_pictures_give_the_groups_that_exist(album, distinct):
    groups = ss.group_images(album[0][:distinct] * 2, 5)
    assert sorted(groups.labels[:distinct]) == list(range(1, distinct + 1))
    assert (groups.typicality == 1).all()
    assert f"{distinct} of the 5" in groups.notes[0]
    assert ss.group_images(album[0][:distinct]).n_groups == 1


def test_unreadable_files_are_named_and_change_nothing_else(album, tmp_path):
    paths = album[0]
    bad = [tmp_path / name for name in ("empty.png", "cut.jpg", "absent.jpg")]
    bad[0].touch()
    bad[1].write_bytes(paths[1].read_bytes()[:800])
    groups = ss.group_images(bad + paths, 3)
    assert groups.labels.tolist() == [0, 0, 0, *ss.group_images(paths, 3).labels]
    assert all(path.name in groups.skipped[path] for path in bad)
    assert len(groups.nearest(paths[0], 100)) == len(paths)
    with pytest.raises(ss.InputError, match="none of the 3"):
        ss.group_images(bad, 2)


def test_a_stranger_is_the_least_typical(album, tmp_path):
    stranger = scene(0, np.random.default_rng(0))
    stranger[:30] = (90, 200, 60)
    PIL.Image.fromarray(stranger).save(tmp_path / "odd.png")
    groups = ss.group_images([tmp_path / "odd.png", *album[0]], 3)
    assert groups.members(groups.labels[0])[-1] == 0


def test_nearest_takes_a_path_an_image_or_an_array(album):
    paths, kinds = album
    groups = ss.group_images(paths, 3)
    for query in (paths[5], ss.read_image(paths[5])):
        best = groups.nearest(query, 3)[0]
        assert (best.path, best.position) == (paths[5], 5)
        assert best.distance == pytest.approx(0, abs=1e-9)
    matches = groups.nearest(scene(2, np.random.default_rng(9)), 5)
    assert [kinds[match.position] for match in matches] == [2] * 5


def test_nearest_equals_a_full_search():
    rng = np.random.default_rng(0)
    groups = ss.group_images(names(200), 6, features=rng.normal(size=(200, 3)))
    for n in (1, 7, 60, 500):
        query = rng.normal(size=3)
        distances = np.linalg.norm(groups.points - groups.space.place(query[None]), axis=1)
        found = [match.position for match in groups.nearest(query, n)]
        assert found == np.argsort(distances)[:n].tolist()


def test_own_features_may_cross_and_have_any_units():
    points, truth = crossing_flats(1, 2, 2, 0)
    features = np.c_[points * [1e-6, 1e6], np.full(300, 0.1)]
    assert (
        adjusted_rand_score(truth, ss.group_images(names(300), 2, features=features).labels) > 0.85
    )


@pytest.mark.parametrize("count", [1, 2, 6])
def test_finds_the_count(count):
    features = make_blobs(120, 8, centers=count, random_state=0)[0]
    assert ss.group_images(names(120), features=features).n_groups == count


@pytest.mark.parametrize(
    "features", [np.ones((3, 2)), np.full((4, 2), np.nan), np.ones((4, 2, 2)), ["a"] * 4, 7]
)
def test_refuses_features_that_do_not_fit(features):
    with pytest.raises(ss.InputError, match="features"):
        ss.group_images(names(4), 2, features=features)

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

import arfeatures as ar
from tests.scenes import CAMERA, artwork, names, pose, shoot

pytestmark = pytest.mark.filterwarnings("ignore::arfeatures.LookalikeWarning")


def with_picture(seed, box=(100, 75)):
    card = artwork(100)
    card[40 : 40 + box[1], 60 : 60 + box[0]] = artwork(seed, box)
    return card


def with_word(word):
    card = artwork(100)
    card[200:250, 120:270] = 245
    return cv2.putText(card, word, (130, 238), cv2.FONT_HERSHEY_DUPLEX, 1.1, (20, 20, 20), 2, cv2.LINE_AA)


DECKS = {
    "a sixteenth": {f"card{seed}": with_picture(seed) for seed in range(12)},
    "most of it": {f"card{seed}": with_picture(seed, (300, 230)) for seed in range(3)},
    "a word": {word: with_word(word) for word in ("Fire", "Five", "Water", "")[:3]} | {"no word": with_word("")},
}


@pytest.fixture(scope="module", params=DECKS)
def deck(request):
    return DECKS[request.param], ar.compile_targets(DECKS[request.param])


@pytest.mark.parametrize("at", [pose(), pose(0.8, tilt=45, roll=200)], ids=["close", "far"])
def test_only_the_right_card_is_reported(deck, at):
    cards, tracker = deck[0], ar.Tracker(deck[1], CAMERA)
    assert [names(tracker.locate(shoot((card, at)))) for card in cards.values()] == [[name] for name in cards]


def test_a_cut_to_another_card_is_noticed_at_once(deck):
    cards, tracker, ids = deck[0], ar.Tracker(deck[1], CAMERA), set()
    for name, card in cards.items():
        for seed in range(3):
            (track,) = tracker.process(shoot((card, pose()), seed=seed))
            assert track.name == name
            ids.add(track.id)
    assert len(ids) == len(cards)


def test_with_the_difference_hidden_a_card_is_kept_but_not_guessed():
    cards = DECKS["a sixteenth"]
    tracker, hidden = ar.Tracker(ar.compile_targets(cards), CAMERA), cards["card3"].copy()
    hidden[25:130, 45:175] = (120, 150, 200)
    assert tracker.locate(shoot((hidden, pose()))) == []
    assert [names(tracker.process(shoot((card, pose())))) for card in (cards["card3"], hidden)] == [["card3"]] * 2


def test_compiling_names_the_pairs_and_an_exact_copy_is_reported_once(poster):
    with pytest.warns(ar.LookalikeWarning, match="'a' and 'b'"):
        targets = ar.compile_targets({"a": with_picture(1), "poster": poster, "b": with_picture(2), "copy": poster})
    assert targets.lookalikes() == [("a", "b"), ("poster", "copy")]
    assert names(ar.Tracker(targets).locate(shoot((poster, pose())))) in (["poster"], ["copy"])


def test_scans_of_one_layout_may_be_a_little_apart():
    cards = {"a": with_picture(1), "b": np.roll(with_picture(2), (3, 4), (0, 1))}
    tracker = ar.Tracker(ar.compile_targets(cards), CAMERA)
    assert [names(tracker.process(shoot((card, pose())))) for card in cards.values()] == [["a"], ["b"]]


def page_of_text(seed):
    letters = np.random.default_rng(seed).choice(list("eeeettaaoinshrdlcum    "), (18, 56))
    page = Image.new("RGB", (600, 800), "white")
    ImageDraw.Draw(page).text((40, 40), "\n".join(map("".join, letters)), "black", ImageFont.load_default(18))
    return np.array(page)


def test_another_page_in_the_same_font_is_neither_found_nor_followed():
    page = page_of_text(0)
    tracker = ar.Tracker(ar.compile_targets({"page": page}), CAMERA)
    for n in range(1, 13):
        at = pose(0.45 + 0.02 * n, roll=47 * n, axis=80 * n)
        tracker.reset()
        assert names(tracker.process(shoot((page, at)))) == ["page"]
        turned = shoot((page_of_text(n), at))
        assert tracker.process(turned) == [] and tracker.locate(turned) == []


def test_heavy_noise_is_not_taken_for_another_picture():
    faint = cv2.GaussianBlur(artwork(3), (0, 0), 2)
    tracker = ar.Tracker(ar.compile_targets({"faint": faint}), CAMERA)
    frames = (shoot((faint, pose(roll=47 * n)), seed=n, gain=0.2, noise=12) for n in range(8))
    assert [names(tracker.locate(frame)) for frame in frames] == [["faint"]] * 8

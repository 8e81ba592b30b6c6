"""--mask and --keep."""

import logging

import pytest

from streamw2v.errors import UsageError
from streamw2v.settings import Settings
from streamw2v.text.known_words import likely_secrets, matched_by_masks
from streamw2v.text.tokenizer import Tokenizer
from tests.text.splitting import split, split_list


def test_masks_and_keeps_come_first_and_may_span_spaces():
    options = {
        "mask": (r"card=\d{4} \d{4}", "^tenant-[a-z]+"),
        "keep": (r"E\d+", "New York", r"\d+"),
    }
    text = "tenant-a paid 1234 5678 in New York: E123456\ntenant-b tenant-c 10"
    assert split(text, **options) == "<mask> paid <card> in new_york e123456 <mask> tenant-c 10"


@pytest.mark.parametrize(
    ("masks", "text", "tokens"),
    [
        ([r"password=\S{8,}"], "beautiful password=sunshine", "beautiful password <password>"),
        ([r"note=\S{16,}"], "internationalization", "internationalization"),
        ([r"key=\w{16,}"], "a " + "k" * 16, "a <key>"),
        ([r"user=\w+"], "user=bob left", "user <user> left"),
        ([r"user=(?i)[a-z]+|me"], "USER=Bob told me", "user <user> told me"),
        ([r"name=[^&]+"], "a?name=Ann Lee&b", "a name <name> b"),
        ([r"order=ORD-\w+"], "sent ORD-x", "sent <order>"),
        ([r"secret=word=\S+"], "a word=b", "a <secret>"),
        ([r"host=^\w{3,}"], "alpha said", "<host> said"),
        ([r"(?<=user )\w+", "user"], "a user bob", "a <mask> <mask>"),
        ([r"n=\d+", r"code=x\w+"], "xab12cd 3", "<code> <n>"),
        ([r"n=\d*"], "a 1 b", "a <n> b"),
        (["abc?", "de|fg"], "ab fg", "<mask> <mask>"),
        (["张三", r"to=\S+"], r"\u5f20\u4e09 to=Ann%20Lee", "<mask> to <to>"),
        ([r"n=\d+"], "password=ab12cd ftp://1:sun@b", "password <secret> ftp <n> <secret> b"),
    ],
)
def test_a_mask_does_what_was_meant(masks, text, tokens):
    assert split(text, mask=masks) == tokens


def test_the_trainer_says_when_a_name_is_read_as_text(caplog):
    with caplog.at_level(logging.INFO):
        split("a", mask=[r"user=\w+", r"order=ORD-\w+"])
    (message,) = (line for line in caplog.messages if "--mask" in line)
    assert "masks what follows user=" in message


def test_masks_apply_to_the_whitespace_tokenizer_too():
    assert split("A s3cret B", tokenizer="whitespace", mask=("s.cret",)) == "A <mask> B"


@pytest.mark.parametrize("tokenizer", ["words", "whitespace"])
def test_masks_apply_to_lists(tokenizer):
    masks = [r"order=^ORD-\d+$", r"(?<=user )\w+", "name=Ann Lee"]
    tokens = ["A", "ORD-1", "xORD-2", "user", "bob", "Ann_Lee"]
    assert (
        split_list(tokens, mask=masks, tokenizer=tokenizer) == "A <order> xORD-2 user <mask> <name>"
    )


@pytest.mark.parametrize("option", ["mask", "keep"])
def test_a_wrong_pattern_is_refused(option):
    with pytest.raises(UsageError, match=f"--{option} . is not a regular expression"):
        Tokenizer(Settings(**{option: ["("]}))


@pytest.mark.parametrize("name", ["mask", "keep", "user_dict"])
def test_a_models_lists_only_grow(name):
    saved = Settings(**{name: ["a", "b"]})
    for same in ({}, {name: []}, {name: ["b"]}, {name: ["b", "a"]}):
        assert saved.changed(same) == saved
    assert getattr(saved.changed({name: ["c", "a", "c"]}), name) == ("a", "b", "c")


def test_a_mask_added_to_a_model_holds_from_then_on(cli):
    train = ["train", "--min-count", 1, "--replay", 0]
    cli(*train, stdin="sent ORD-1\n")
    cli(*train, "--mask", r"order=ORD-\d", stdin="sent ORD-2\n")
    cli(*train, "--format", "jsonl", stdin='["sent", "ORD-3"]\n')
    counts = dict(line.split() for line in cli("vocab").stdout.splitlines())
    assert counts == {"sent": "3", "<order>": "2", "ord-1": "1"}


def test_the_known_words_that_a_mask_matches():
    words = ["ord-7", "new_york", "york", "<order>", "ABC", "user=bob", "the"]
    masks = [r"ORD-\d", "New York", "[A-Z]{3,}", r"user=\w+", "order"]
    assert matched_by_masks(words, masks, exact=False) == ["ord-7", "new_york", "ABC", "user=bob"]
    assert matched_by_masks(words, masks, exact=True) == ["ABC", "user=bob"]


def test_the_known_words_that_may_be_secrets():
    secrets = ["hunter2", "s3cr3tpass", "415.555.2671", "ghp_" + "madeup" * 6, "password=sun"]
    secrets += ["akiamadeupmadeupkeys"]
    words = ["password", "<id>", "404", "1990s", "3.14", "ssh2", "internationalization", "中国"]
    assert likely_secrets(words + secrets) == secrets

"""What the rules give. Every case also goes through the fast path."""

import doctest
import subprocess
import sys
import unicodedata

import pytest

from streamw2v.errors import UsageError
from streamw2v.settings import Settings
from streamw2v.sources.base import Block
from streamw2v.text import rules, tokenizer
from streamw2v.text.reader import TokenReader
from streamw2v.text.tokenizer import Tokenizer, is_class_token, ready_token


def split(text, **options):
    settings = Settings(**options)
    tokens = Tokenizer(settings).split(text)
    reader = TokenReader(settings)
    for _ in ("asking the rules", "from the memo"):
        assert reader.read(Block(text.encode())).data.tobytes().decode().split() == tokens
    return " ".join(tokens)


@pytest.mark.parametrize(
    "word",
    [
        *["snake_case", "wi-fi", "c++", "c++17", "c#", "node.js", "404", "don't", "3.14", "1.2.3"],
        *["x86_64", "log4j2", "utf8mb4", "sha256sum", "ed25519", "i18n", "cve-2021-44228", "1990"],
        *["deadbeef", "हिन्दी", "ภาษาไทย", "مَدْرَسَة", "кто-то", "한국어", "naïve", "covid-19"],
    ],
)
def test_what_people_search_for_stays_whole(word):
    assert split(f'("{word}"), {word.upper()}.') == f"{word} {word}"


@pytest.mark.parametrize(
    "stamp",
    [
        "Jun 14 15:16:01",
        "Jul  1 09:00:55",
        "Sun Dec 04 04:47:44 2005",
        "Mon Jan 2 15:04:05 MST 2006",
        "Mon, 02 Jan 2006 15:04:05 GMT",
        "Jan 2, 2024 3:04:05\u202fPM",
        "January 2, 2024 at 3:04 pm",
        "\u200e1/\u200e2/\u200e2024 3:04:05 PM",
        "10/Oct/2000:13:55:36 -0700",
        "02-Jan-2024 03:04:05.678",
        "2015-07-29 19:23:56,851",
        "2024-05-01T12:00:00.123456789Z",
        "2024-05-01T12:00:00+02:00",
        "2024-05-01 12:00:00.123 +0200 CEST",
        "2024/01/02\t03:04:05",
        "20240501T120000Z",
        "17/06/09 20:10:52",
        "03-17 16:13:38.811",
        "I0102 15:04:05.123456",
        "2005-06-03-15.42.50.363779",
        "31.12.2024",
        "２０２４－０５－０１　１２：００：００",
    ],
)
def test_a_timestamp_is_one_token(stamp):
    assert split(f"{stamp} up [{stamp}] ts={stamp}, down") == "<time> up <time> ts <time> down"


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("blk_-695229586848 sshd[24200]: su(pam)[7]:", "blk <id> sshd <pid> su pam <pid>"),
        ('pid=42 PID: 7 "ppid":1 rapid 12', "pid <pid> pid <pid> ppid <pid> rapid 12"),
        ("[error] 1234#0: *9 open()", "error <pid> 9 open"),
        ("/10.251.107.227:46913 rhost=10.0.0.1. 10.0.0.1.443", "<ip> rhost <ip> <ip>"),
        ("ec2-52-80-34-196.eu.example.com ip-10-0-3-7", "<host> ip <ip>"),
        ("host8.example.net www.example.net d3.min.js", "<host> www.example.net d3.min.js"),
        ("rdd_42_9 item_7 task_200811092030_0002_r_000230_0", "rdd <id> item_7 task <id>"),
        ("::1 fe80::1%eth0 [2001:db8::ff00:42:8329]:443", "<ip> <ip> eth0 <ip>"),
        ("::ffff:10.0.0.1 0:0:0:0:0:0:0:0:2181:Leader", "<ip> <ip> leader"),
        ("std::bad_alloc Face::add", "std bad_alloc face add"),
        ("00:1A:2b:3c:4d:5e 00-11-22-33-44-55", "<mac> <mac>"),
        ("<Ann.O'Neil+x@mail.example.org>, é@例.com root@host", "<email> é 例 com root host"),
        ("req-550e8400-e29b-41d4-a716-446655440000", "req <uuid>"),
        ("trace=4bf92f3577b34da6a3ce929d0e0e4736 at 0x7ffe12ab", "trace <id> at <id>"),
        ("Bearer eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9", "bearer <id>"),
        ("port 50562 took 12.345ms user123456", "port <num> took <num> ms user <num>"),
        ("4111-1111-1111-1111 555-123-4567", "<id> <id>"),
        ("GET /api/v1/users/12345?q=a%20b HTTP/1.1", "get api v1 users <num> q a b http 1.1"),
        (r"C:\Windows\a.dll Http11NioProtocol", "c windows a.dll http11nioprotocol"),
        ("\x1b[1;31mERROR\x1b[0m con\x1b[01m\x1b[Knect", "error connect"),
        ("In May 2005, 12 people left at 9", "in may 2005 12 people left at 9"),
        ("Don’t — «L’homme» Straße ＡＢＣ１ Java™ ﬁn 🙂", "don't l homme strasse abc1 java fin"),
        ("co\u00adoperate one\u200btwo İzmir", "cooperate one two izmir"),
        ("中国的大学，在北京。用Python写", "中国 的 大学 在 北京 用 python 写"),
        ("中国 大 学", "中国 大 学"),
    ],
)  # fmt: skip
def test_raw_text(text, tokens):
    assert split(text) == tokens


def test_decomposed_accents_give_the_composed_word():
    assert split(unicodedata.normalize("NFD", "Café Việt 한국어 й")) == "café việt 한국어 й"


def test_a_pile_of_accents_is_dropped_before_it_is_sorted():
    assert split("za" + "\u0301\u0316" * 100_000 + "lgo") == "za lgo"


def test_whitespace_takes_tokens_as_given():
    text = "Item_1\u00a0B,b\u30001234567\u2028中国大学\x1fx"
    assert split(text, tokenizer="whitespace") == "Item_1 B,b 1234567 中国大学 x"


def test_user_dictionary_words_are_never_split():
    assert split("我买了云原生数据库和t恤") != "我 买 了 云原生数据库 和 t恤"
    words = ("云原生数据库 3 n", "", "T恤")
    assert split("我买了云原生数据库和t恤", user_dict=words) == "我 买 了 云原生数据库 和 t恤"


def test_masks_and_keeps_come_first_and_may_span_spaces():
    options = {
        "mask": (r"card=\d{4} \d{4}", "^tenant-[a-z]+"),
        "keep": (r"E\d+", "New York", r"\d+"),
    }
    text = "tenant-a paid 1234 5678 in New York: E123456\ntenant-b tenant-c 10"
    assert split(text, **options) == "<mask> paid <card> in new_york e123456 <mask> tenant-c 10"


def test_masks_apply_to_the_whitespace_tokenizer_too():
    assert split("A s3cret B", tokenizer="whitespace", mask=("s.cret",)) == "A <mask> B"


@pytest.mark.parametrize(
    ("mask", "message"), [("(", "not a regular expression"), (r"user=\w+", r"write user=user=")]
)
def test_a_wrong_mask_is_refused(mask, message):
    with pytest.raises(UsageError, match=message):
        Tokenizer(Settings(mask=(mask,)))


def test_ready_and_class_tokens():
    assert [ready_token(token) for token in (7, "a b\n\u00a0\x00")] == ["7", "a_b___"]
    assert [is_class_token(word) for word in ("<ip>", "ip", "<a", "<>")] == [1, 0, 0, 0]


def test_queries_load_neither_kernels_nor_the_chinese_dictionary():
    script = (
        "import sys; from streamw2v.text.tokenizer import *; Tokenizer(Settings()).split('a 1 é');"
        "print({'numpy', 'numba', 'llvmlite', 'rjieba'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


@pytest.mark.parametrize("module", [rules, tokenizer])
def test_docstring_examples(module):
    assert tuple(doctest.testmod(module)) == (0, 1)

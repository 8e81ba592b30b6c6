"""What the rules give. Every case also goes through the fast path."""

import doctest
import random
import string
import subprocess
import sys
import unicodedata

import pytest
import rjieba

from streamw2v.text import rules, tokenizer
from streamw2v.text.tokenizer import is_class_token, ready_token
from tests.text.splitting import split


@pytest.mark.parametrize(
    "word",
    [
        *["snake_case", "wi-fi", "c++", "c++17", "c#", "node.js", "404", "don't", "3.14", "1.2.3"],
        *["x86_64", "log4j2", "utf8mb4", "sha256sum", "ed25519", "i18n", "cve-2021-44228", "1990"],
        *["deadbeef", "हिन्दी", "مَدْرَسَة", "кто-то", "한국어", "naïve", "covid-19"],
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
        ("Bearer eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9", "bearer <secret>"),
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


@pytest.mark.parametrize(
    "word",
    [
        *["wh-1000xm5", "qn65q80c", "un55tu7000fxza", "oled55c3pua", "dcd771c2", "dcf887b"],
        *["cf258a", "c9351a", "i7-13700k", "i5-12400", "13900kf", "e5-2690v4", "ct1000p3ssd8"],
        *["10000mah", "12000btu", "150000km", "3.175mm", "802.11ac", "10-10-10", "4-4-2"],
        *["1920x1080", "120x60x75cm", "2x1000"],
    ],
)
def test_model_numbers_and_units_stay_whole(word):
    assert split(f"buy {word}, {word.upper()}") == f"buy {word} {word}"


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("9f8e7d6c a1b2c3d 0x1f2e3d k3j9x2m7q1 aB3dE9xY7z", "<id> <id> <id> <id> <id>"),
        ("commit dcd771c2 request_id=qn65q80c req-cf258a", "commit <id> request_id <id> req <id>"),
        ("product_id=qn65q80c q=dcd771c2", "product_id qn65q80c q dcd771c2"),
        ("12345ms 20480kB 123456K worker-12345", "<num> ms <num> kb <num> k worker <num>"),
    ],
)
def test_ids_and_measurements_in_logs_stay_masked(text, tokens):
    assert split(text) == tokens


@pytest.mark.parametrize(("digits", "most"), [(8, 0.05), (12, 0.005), (16, 0.005), (32, 0)])
def test_few_hashes_pass_for_words(digits, most):
    rng = random.Random(digits)
    tokens = split(" ".join(rng.randbytes(digits // 2).hex() for _ in range(1000))).split()
    assert sum(not is_class_token(token) for token in tokens) <= most * len(tokens)


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("/s?q=%E6%89%8B%E6%9C%BA+caf%C3%A9+cr%c3%a8me+c%2B%2B", "s q 手机 café crème c++"),
        ("next=%252Fcaf%25C3%25A9 a%40example.com", "next café <email>"),
        ("50%cashback 100% caf%E9 %zz %", "50 cashback 100 caf zz"),
        (r'"failed\nretrying\tsoon \u652f\u4ed8\u5931\u8d25"', "failed retrying soon 支付 失败"),
        (r"caf\xC3\xA9 caf\303\251 caf\u00e9 \ud801\udc00 \U00010400", "café café café 𐐨 𐐨"),
        (r"a\ud801b \x16\x03\x01 \UFFFFFFFF c", "a b c"),
        (r"\u001b[31mred\u001b[0m \033[1mbold", "red bold"),
        (r'{"log":"{\"msg\":\"failed\\nretrying\"}\n"}', "log msg failed retrying"),
        (r"C:\new\table", "c new table"),
        (r"open \Device\tcp and src\test\Main.java", "open device tcp and src test main.java"),
        (r'"C:\\new\\table\nby CORP\\tom"', "c new table by corp tom"),
    ],
)
def test_escapes_are_decoded(text, tokens):
    assert split(text) == tokens


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("我买了T恤和t恤，Ａ股市场，B站", "我 买 了 t恤 和 t恤 a股 市场 b站"),
        ("唱卡拉OK，学C语言和Basic语言", "唱 卡拉ok 学 c语言 和 basic 语言"),
        ("大S的U盘、SIM卡和4S店的ip地址", "大s 的 u盘 sim卡 和 4s店 的 ip地址"),
        ("用户ID和A和B", "用户 id 和 a 和 b"),
        ("東京都でコーヒーが好きです。", "東京 都 で コーヒー が 好き です"),
        ("ｺｰﾋｰか\u3099好き", "コーヒー が 好き"),
        ("ภาษาไทยง่าย ทำงานที่บ้าน", "ภาษา ไทย ง่าย ทำงาน ที่ บ้าน"),
    ],
)
def test_text_without_spaces_comes_out_as_words(text, tokens):
    assert split(text) == tokens


@pytest.mark.parametrize(
    ("entries", "text", "tokens"),
    [
        (["云原生数据库 3 n", ""], "我买了云原生数据库", "我 买 了 云原生数据库"),
        (['"云原生数据库",3,'], "我买了云原生数据库", "我 买 了 云原生数据库"),
        (["R语言 100"], "学Cobolr语言和r语言", "学 cobolr 语言 和 r语言"),
        (["Cloud Pro套餐 2000", "Pro套餐"], "办理CLOUD PRO套餐", "办理 cloud_pro套餐"),
        (["华为 Mate60\t9\tnz", "3号线"], "华为 mate60，13号线", "华为_mate60 13 号线"),
        (["哈利·波特 nr"], "看哈利·波特", "看 哈利·波特"),
        (["コーヒーが好き", "Xの会"], "私はコーヒーが好き、xの会", "私 は コーヒーが好き xの会"),
    ],
)  # fmt: skip
def test_user_dictionary_words_are_never_split(entries, text, tokens):
    assert split(text) != tokens
    assert split(text, user_dict=entries) == tokens


@pytest.mark.parametrize("options", [{}, {"keep": [r"k\S+"], "mask": ["m"]}])
def test_a_damaged_byte_costs_only_its_own_token(options):
    assert split("T恤 \udce6 k\udcffk ok", **options) == "t恤 ok"


def test_the_markers_of_tokens_cannot_be_typed():
    assert split("a\x15\x16\x17\x16\x18\x19\x1ab c", keep=["c"], mask=["d"]) == "a b c"


def test_ready_and_class_tokens():
    assert [ready_token(token) for token in (7, "a b\n\u00a0\x00")] == ["7", "a_b___"]
    assert [is_class_token(word) for word in ("<ip>", "ip", "<a", "<>")] == [1, 0, 0, 0]


def test_queries_load_neither_a_compiler_nor_dictionaries():
    script = (
        "import sys; from streamw2v.text.tokenizer import Settings, Tokenizer;"
        "Tokenizer(Settings()).split('é 9f8e7d6c password=x%20y 415.555.2671');"
        "print({'numba', 'llvmlite', 'rjieba', 'icu4py'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


@pytest.mark.parametrize("module", [rules, tokenizer])
def test_docstring_examples(module):
    assert tuple(doctest.testmod(module)) == (0, 1)


def test_each_word_of_a_letter_and_a_character_in_rjiebas_dictionary_stays_whole():
    """`mixed_words` lists their junctions, and a new rjieba may know more."""
    common = [bytes([0xB0 + i // 94, 0xA1 + i % 94]).decode("gb2312") for i in range(3755)]
    pairs = [pair for a in string.ascii_uppercase for b in common for pair in (a + b, b + a)]
    words = [word for word in rjieba.cut(" ".join(pairs), False) if len(word) == 2]
    assert len(words) > 30
    assert [split(word) for word in words] == [word.lower() for word in words]

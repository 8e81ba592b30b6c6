"""Seeded property tests: the compiled path gives what the plain tokenizer gives."""

import os
import random
import re
import string
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from streamw2v.settings import Settings
from streamw2v.sources.base import Block
from streamw2v.sources.framing import Cursor, TextCutter
from streamw2v.text import fast_words
from streamw2v.text.reader import TokenReader
from streamw2v.text.tokenizer import Tokenizer

WORDS = (
    "Jun Dec december Sun Monday at PM am UTC GMT Z T I pid PID ppid the Word c ++ l' e face 0x "
    "ora cve- %2f %20 ff @ex.com "
    "password token secret key pin id card tel cookie Bearer is value --pass mysql -p curl -u "
    "密码 是 电话 T恤 股 A 套餐 ภาษา ทำ ghp_ eyJ http://a: @tcp( \" ' = : mah \x16 \x17 \x18 \x1a "
    r"%3D %25 %E4%B8%AD %C3 %1B[0m \n \t \\ \' \u5bc6\u7801 \ud801 \xc3\xa9 \303 C:\new "
    "é É e\u0301 Привет ΟΔΟΣ ß ﬁ İ ǅ 中国 大学 かな カ ｶ ﾞ 한 ᄒ ᅡ ᆫ हिन्दी ٣ ² ½ "
    "１２ ： ， ’ « … ™ 🙂 \ufe0f \u200d \u00ad \u0338 \ufeff \ufffd \x1b[31m \x1b \x7f 𐐀 𠀀"
)
UNSPACED_WORDS = (
    "中国 大学 生活 的 南京市 长江 大桥 東京 です コーヒー ー ｺｰﾋｰ か\u3099 人々 〇 㐀 𠀀 ⼤ 﨑 "
    "ทำงาน ที่ บ้าน \u0e48 ພາສາ ភាសា မြန်မာ t 恤 Ａ 股 大 S É é 套餐 ， 。 \n \u200d"
)
FORMS = [
    "#", "##", "###", "####", "######", "##:##", "##:##:##", "####-##-##", "##/Oct/####", "+####",
    "#.##.###.#", "[####]", "hh:hh:hh:hh:hh:hh", "hhhh::hhhh", "hhhhhh", "hhhhhhhhh", "hhhh-hhhh",
    "hhhhhhhh-hhhh-hhhh-hhhh-hhhhhhhhhhhh", "xxxxxxxx", "x" * 22, "x" * 40, "x/" * 140,
    "Jun # ##:##:##", "Sun, ## Dec #### ##:##", "##:##:##,### PM -#### UTC", "pid=###",
    "x-##-#-#-###.xx.com", "x_#_##", "#### #### #### ####", "###.###.####", "+## ### ######",
    "0## #### ####", "DE## #### #### #### ##", "xx##x##x", "#####",
]  # fmt: skip
GAPS = [*"    ::--..,,//++_=\t\n\r\u00a0\u3000\u2028\x85\x0b", ", ", "  ", "", "", "", ""]
FILLINGS = {"#": string.digits, "h": string.hexdigits, "x": string.ascii_letters + string.digits}


def random_text(rng, parts):
    def part():
        kind = rng.random()
        if kind < 0.4:
            return "".join(rng.choice(FILLINGS.get(c, c)) for c in rng.choice(FORMS))
        if kind < 0.8:
            return rng.choice(WORDS.split(" "))
        if kind < 0.9:
            return rng.choice(string.punctuation)
        code = rng.randrange(1, rng.choice([0x800, 0x3400, 0x10000, sys.maxunicode]))
        return "?" if 0xD800 <= code < 0xE000 else chr(code)

    return "".join(part() + rng.choice(GAPS) for _ in range(parts))


def sentences(text, split=re.compile("[^\0- ]+").findall):
    return [tokens for line in re.split("[\r\n]", text) if (tokens := split(line))]


def read(reader, block):
    return reader.read(block).data.tobytes().decode()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"tokenizer": "whitespace"},
        {"mask": (r"n=\d{3} \S",), "keep": ("Word.?", "é +")},
        {"mask": (r"^\w", r"key=\S+", "T.{3}"), "user_dict": ("Word 套餐", "中国1", "かな大学")},
        {"tokenizer": "whitespace", "mask": (r"\d{3} ",), "keep": ("Word.?",)},
    ],
)
def test_any_text_arriving_in_any_chunks(options, seed):
    rng, settings = random.Random(seed), Settings(**options)
    text = random_text(rng, 6000)
    data, cutter, blocks = text.encode(), TextCutter("test", 500, Cursor()), []
    cuts = sorted(rng.choices(range(len(data)), k=300))
    for start, end in zip([0, *cuts], [*cuts, len(data)], strict=True):
        blocks += cutter.feed(data[start:end])
        blocks.append(cutter.whole_records() if rng.random() < 0.3 else None)  # the pipe pauses
    reader = TokenReader(settings)
    found = [read(reader, block) for block in [*blocks, cutter.remainder()] if block]
    assert sentences("\n".join(found)) == sentences(text, Tokenizer(settings).split)


@pytest.mark.parametrize("name", ["words", "whitespace"])
def test_invalid_bytes_are_those_that_python_rejects(name):
    rng, settings = random.Random(1), Settings(tokenizer=name)
    edges = b"\x80\x8f\x90\x9f\xa0\xbf\xc0\xc1\xc2\xdf\xe0\xe1\xed\xef\xf0\xf4\xf5\xffa "
    data = b"".join(b"some sound words " + bytes(rng.choices(edges, k=4)) for _ in range(6000))
    tokens = Tokenizer(settings).split(data.decode(errors="replace"))
    expected = [token for token in tokens if "\ufffd" not in token]
    assert read(TokenReader(settings), Block(data)).split() == expected


@pytest.mark.parametrize("user_dict", [(), ("東京です", "ทำงานที่", "大学生活", "É套餐")])
def test_runs_that_are_segmented_together_come_out_as_each_does_alone(user_dict):
    rng, settings = random.Random(3), Settings(user_dict=user_dict)
    words = UNSPACED_WORDS.split(" ")
    piles = [word + "\u0e48" * 70 + "中国大学" for word in ("ก", "中国")]
    runs = ["".join(rng.choices(words, k=rng.randint(1, 12))) for _ in range(4000)]
    reader, split = TokenReader(settings), Tokenizer(settings).split
    for text in ("\n".join(runs), " ".join(piles + runs[:50]), "東京です" * 1500 + "。ปี"):
        assert sentences(read(reader, Block(text.encode()))) == sentences(text, split)


def test_every_character_of_the_basic_plane():
    text = "\n".join(f"a{chr(code)}B" for code in range(1, 0x10000) if not 0x3400 < code < 0xF900)
    found = read(TokenReader(Settings()), Block(text.encode()))
    assert sentences(found) == sentences(text, Tokenizer(Settings()).split)


# Every rule's own material, cut short at each end of the input, and repeated without a break.
AWKWARD = [
    *WORDS.split(" "), "password=", 'password="', "key=", "pin ", "1 ", "1111 ", "1-", "a1", "aB",
    "a.", "/sk-", "sk-a.", "://a:", "a:b@", "DE11 ", "cookie: a=; ", "curl -u ", "\\", "%", "0:",
    "A股", "a@",
]  # fmt: skip
BOUNDS_CHECK = """
import random
from streamw2v.settings import Settings
from streamw2v.text.block_tokenizer import BlockTokenizer
from tests.text.test_agreement import AWKWARD, random_text
tokenizer = BlockTokenizer(Settings())
texts = [text.encode() for part in AWKWARD for text in (part, part * 300)]
texts += [random_text(random.Random(seed), 40).encode() for seed in range(200)]
for data in (part for text in texts for cut in range(4) for part in (text[cut:], text[:-cut])):
    tokenizer.tokens(data, tokenizer.clean(data))
    tokenizer.ready_tokens(data)
print(len(texts))
"""


def test_the_kernels_stay_in_bounds():
    command, root = [sys.executable, "-c", BOUNDS_CHECK], Path(__file__).parents[2]
    env = os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    assert int(subprocess.check_output(command, env=env, cwd=root)) == 2 * len(AWKWARD) + 200


def test_threads_share_a_memo_that_keeps_overflowing(monkeypatch):
    monkeypatch.setattr(fast_words, "MEMO_ENTRIES", 256)
    texts = [random_text(random.Random(seed % 20), 100) for seed in range(200)]
    reader, split = TokenReader(Settings()), Tokenizer(Settings()).split
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda text: read(reader, Block(text.encode())), texts))
    assert [sentences(text) for text in found] == [sentences(text, split) for text in texts]


def test_fresh_timestamps_and_ids_do_not_send_lines_back_to_the_rules(monkeypatch):
    rng, reader, asked = random.Random(2), TokenReader(Settings()), []
    form = "####-##-## ##:##:##,### cron[#####] ok ##.#.##.### req=#" + "h" * 31 + "\n"

    def block():
        return Block("".join(rng.choice(FILLINGS.get(c, c)) for c in form * 200).encode())

    reader.read(block())
    fast_words._template_of_shape.cache_clear()
    spans = fast_words.rules.spans
    monkeypatch.setattr(fast_words.rules, "spans", lambda key: asked.append(key) or spans(key))
    assert read(reader, block()).count("<time>") == 200
    assert asked == []

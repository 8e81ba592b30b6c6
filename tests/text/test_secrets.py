"""Secrets are masked by default, and prose about them is not. Every secret here is made up."""

import base64
import random
import string

import pytest

from tests.text.splitting import split, split_list


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("password=Hunter2 user=bob", "password <secret> user bob"),
        ("DB_PASSWORD = sunshine", "db_password <secret>"),
        ("PGPASSWORD=x psql", "pgpassword <secret> psql"),
        ("PASSWORD_PROD=Hunter2 password2=sun", "password_prod <secret> password2 <secret>"),
        ("pwd=a&b;c,d'e<f ok", "pwd <secret> ok"),
        ("?user[password]=my%20sun%26shine&next=home", "user password <secret> next home"),
        ("?next=login%3Fpassword%3Dsun%26lang%3Den", "next login password <secret> lang en"),
        ("Server=db;Pwd=sun;shine;Port=1", "server db pwd <secret> port 1"),
        ("User(name=bob, password=sun, age=3)", "user name bob password <secret> age 3"),
        ('{"password": "correct horse", "n": 1}', "password <secret> n 1"),
        (r'{"newPassword":"a\"b c","pin":1234,"n":1}', "newpassword <secret> pin <secret> n 1"),
        (r'"{\"api_key\":\"sun shine\",\"n\":1}"', "api_key <secret> n 1"),
        ("{'secret': 'sun', :token => 'shine'}", "secret <secret> token <secret>"),
        ('{"name":"DB_PASSWORD","value":"sun"}', "name db_password value <secret>"),
        ('<add key="Password" value="sun"/>', "add key password value <secret>"),
        ("<password>sun</password>", "password <secret> password"),
        ("password: sunshine", "password <secret>"),
        ("contraseña=sol", "contraseña <secret>"),
        ("Password:\tpâté", "password <secret>"),
        ("password\u00a0=\u00a0“sun shine” ok", "password <secret> ok"),
        ('password: "the big one" pwd="no way"', "password <secret> pwd <secret>"),
        ("password: user@#1, pin set to 1234", "password <secret> pin set to <secret>"),
        ('password="never closed', "password <secret>"),
        ("\x1b[36mpassword\x1b[0m=sunshine", "password <secret>"),
        ("my password is Hunter2, thanks", "my password is <secret> thanks"),
        ("login with password P@ssword failed", "login with password <secret> failed"),
        ("CREATE USER bob IDENTIFIED BY 'sun'", "create user bob identified by <secret>"),
        ("run --password sun --db-token=shine -v", "run password <secret> db-token <secret> v"),
        ('["--password","sun","-v"]', "password <secret> v"),
        ("mysql -u root -psun shop", "mysql u root p <secret> shop"),
        ("sshpass -p sun ssh a", "sshpass p <secret> ssh a"),
        ("redis-cli -a 'sun shine' ping", "redis-cli a <secret> ping"),
        ("curl -s --user bob:sun a.org", "curl s user bob <secret> a.org"),
        ("curl --url http://a.org -u bob:sun", "curl url http a.org u bob <secret>"),
        ("Map(password -> sun)", "map password <secret>"),
        ("密码“sun123”，password: 芝麻开门", "密码 <secret> password <secret>"),
        ("Authorization: Bearer sunshine failed", "authorization bearer <secret> failed"),
        ('"Authorization": "Basic Ym9iOnN1bg==", "n": 1', "authorization basic <secret> n 1"),
        ("sent bearer made.up-123 twice", "sent bearer <secret> twice"),
        ("X-Api-Key: sunshine", "x-api-key <secret>"),
        ("Cookie: sid=sun; theme=shine next", "cookie <secret> next"),
        ("postgres://bob:sun@db/shop", "postgres bob <secret> db shop"),
        ("https://bob:s@u/n#1@example.com/a", "https bob <secret> example.com a"),
        ("redis://:sunshine@cache", "redis <secret> cache"),
        ("bob:sun@tcp(db)/shop", "bob <secret> tcp db shop"),
        ("cvv 123, OTP: 4821, my PIN is 0000", "cvv <secret> otp <secret> my pin is <secret>"),
        ("密码：Hunter2，请保管", "密码 <secret> 请 保管"),
        ("我的密码是sunshine请保管", "我 的 密码 是 <secret> 请 保管"),
        ("密码abc123，口令 = 芝麻开门", "密码 <secret> 口令 <secret>"),
        ("验证码为482913，５分钟", "验证码 为 <secret> 5 分钟"),
        (r'{"\u5bc6\u7801": "sun"}', "密码 <secret>"),
    ],
)
def test_a_key_gives_a_secret_away(text, tokens):
    assert split(text) == tokens


@pytest.mark.parametrize(
    "text",
    [
        "password reset link",
        "Password reset: instructions sent",
        "/usr/lib/Java11OpenJDK/bin/HTTPSConnectionPool",
        "Failed password for root from there",
        "my password is incorrect, and the password was changed 3 times",
        "Forgot your password: click here",
        "Access denied (using password: YES)",
        'Press "Forgot password" and wait',
        "use the --password option",
        "password= user=bob",
        "password_length=12 token_type=bearer max_tokens=4096 PasswordAuthentication=no",
        '"password": null, "credentials": {"user": "bob"}',
        "PWD=/home/bob bypass=cache monkey=george key=name pass=2",
        "The secret: nobody knows",
        "a secret 1939 treaty, the standard bearer of a token gesture",
        "Authorization: denied",
        "Cookie: chocolate",
        "mysql -p shop",
        "http://example.com:80/users/@bob",
        "忘记密码：请点击，密码错误，密码是什么",
        "1990 1991 1992 1993",
        "3104 4105 5106 3107 4108 5109 3110",
        'GET" 200 512 1234',
        "pin 13 is high",
        "npm_config_cache_folder sk-learn-model-selection AbstractHTTPRequestHandlerFactory",
    ],
)
def test_prose_and_settings_stay(text):
    assert "<" not in split(text)


@pytest.mark.parametrize(
    "number",
    [
        *["4111 1111 1111 1111", "4111.1111.1111.1111", "4111\u00a01111\u00a01111\u00a01111"],
        *["1234 5678 9012 3456", "3782 822463 10005", "4111111111111111"],
        *["DE89 3704 0044 0532 0130 00", "gb82 west 1234 5698 7654 32", "NL91ABNA0417164300"],
        *["415.555.2671", "(415) 555-2671", "415 555 2671", "1.415.555.2671", "+1 415 555 2671"],
        *["+44 (0)20 7946 0958", "020 7946 0958", "+33 6 12 34 56 78", "06.12.34.56.78"],
        *["138 0013 8000", "010-12345678", "078 05 1120"],
    ],
)
def test_cards_ibans_and_phone_numbers(number):
    assert split(f"use {number} from now, ({number}).") == "use <id> from now <id>"


def test_one_number_does_not_hide_the_next():
    assert split("415.555.2671/415.555.2672,4111 1111 1111 1111 12/25") == "<id> <id> <id> 12 25"


def test_a_label_makes_any_long_number_private():
    assert split("tel: 555-2671 电话5555 2671 card 12") == "tel <id> 电话 <id> card 12"


@pytest.mark.parametrize(
    "token",
    [
        "AKIA" + "MADEUP" * 2 + "KEYS",
        "ghp_" + "madeup" * 6,
        "sk_live_" + "madeup" * 4,
        "xoxb-1234-5678-" + "madeup" * 4,
        "AIza" + "MadeUp-" * 5,
        "eyJhbGciOiJIUzI1NiJ9.eyJtYWRlIjoidXAifQ.made-up",
    ],
)
def test_a_vendors_prefix_gives_a_token_away(token):
    assert split(f"got {token} for /v2/{token}/list") == "got <secret> for v2 <secret> list"


@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode, base64.b32encode])
def test_little_is_left_of_random_keys(encode):
    rng = random.Random(0)
    tokens = split(" ".join(encode(rng.randbytes(30)).decode() for _ in range(300))).split()
    assert sum(len(token) for token in tokens if "<" not in token) < 0.01 * 300 * 40


def test_no_part_of_any_password_is_left():
    rng = random.Random(1)
    letters = string.ascii_letters + string.digits + "!@#$%^*()-_+.,:/?é"
    for form in ("password={}", '"password": "{}"', "--password={}", "password: X{}"):
        lines = [form.format("".join(rng.choices(letters, k=12))) + " ok" for _ in range(200)]
        assert split("\n".join(lines)) == " ".join(["password <secret> ok"] * 200)


def test_a_keep_saves_an_id_but_no_password():
    text = "id=AB12CD 415.555.2671 password=AB12CD"
    keep = [r"[A-Z]{2}\d\d[A-Z]{2}", r"\d+\.\d+\.\d+"]
    assert split(text, keep=keep) == "id ab12cd 415.555.2671 password <secret>"


def test_lists_lose_passwords_but_no_ids():
    ids = ["4111", "1111", "1111", "1111", "token:42", "pin", "1234", "aB3dE9xY7zQ1aB3dE9xY7z"]
    assert split_list(ids) == " ".join(ids)
    assert (
        split_list(["--password=Sun", "ftp://a:Sun@b"])
        == "--password= <secret> ftp://a: <secret> @b"
    )


def test_whitespace_changes_nothing():
    text = "password=Hunter2 a%20b 4111 1111 1111 1111"
    assert split(text, tokenizer="whitespace") == text
    assert split_list(text.split(), tokenizer="whitespace") == text

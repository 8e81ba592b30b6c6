"""The words that give a secret away, and the tables in which kernels look them up.

Case does not matter. A `-` stands for one of `_-.` or a space, and so does a `_`, which may also
stand for nothing.
"""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from streamw2v.arrays import Bytes, Int32s
from streamw2v.text.scanning import KIND, NODE_SIZE

# Kinds of key. Callers ask for a range of them, so the surest come first.
(
    PASSWORD,  # whatever follows is a secret, unless it reads as prose
    MYSQL,  # a program that takes -pPASSWORD
    SSHPASS,  # one that takes -p PASSWORD
    REDIS,  # one that takes -a PASSWORD
    CURL,  # one that takes -u USER:PASSWORD
    CREDENTIAL,  # as PASSWORD, but the key is also an everyday word
    COOKIE,
    POSSIBLE,  # a secret only if the value looks like one
    PIN,
    ACCOUNT,  # a long number follows
    ID_LABEL,
    HARMLESS,  # ends in a key, but is none
) = range(1, 13)

_KEYS = {
    PASSWORD: """
        password passwd pass_phrase passcode pwd pswd passwort contraseña identified_by
        password_confirm password_confirmation password_hash db_pass user_pass key_pass store_pass
        require_pass api_key app_key access_key secret_key private_key priv_key account_key
        auth_key client_key service_key license_key master_key signing_key encryption_key
        subscription_key secret_key_base api_secret app_secret client_secret access_token
        api_token auth_token id_token refresh_token session_token private_token
        密码 密碼 口令 密钥 密鑰 秘钥 私钥 私鑰 金鑰 令牌 授权码 パスワード
    """,
    MYSQL: "mysql mysqldump mysqladmin mariadb",
    SSHPASS: "sshpass mongo mongosh mongodump docker_login podman_login az_login",
    REDIS: "redis_cli",
    CURL: "curl",
    CREDENTIAL: """
        secret token credential credentials creds authorization bearer pass pw psk jwt
        sess_id jsessionid 凭证 憑證
    """,
    COOKIE: "cookie cookies",
    POSSIBLE: "key auth sig signature salt hmac",
    PIN: """
        pin pin_code pin_number cvv cvc otp totp verification_code security_code auth_code sms_code
        验证码 驗證碼 校验码 动态码 安全码 pin码
    """,
    ACCOUNT: """
        card card_number card_no account_number account_no iban ssn phone phone_number telephone
        tel mobile fax 卡号 卡號 账号 帐号 帳號 电话 電話 手机 手机号 手機 号码 號碼 身份证 身份证号
    """,
    ID_LABEL: "id rid sid req request trace span txn session commit rev sha hash etag nonce",
    HARMLESS: """
        public_key primary_key foreign_key cache_key partition_key sort_key routing_key
        unexpected_token product_id item_id model_id sku_id part_id
    """,
}

# Kinds of word that may follow a key, or start a token.
LINK, VALUE, SCHEME, LITERAL, COMMON, PREFIX = range(1, 7)

_FOLLOWERS = {
    LINK: """
        is was to is-now set-to changed-to reset-to
        是 为 為 は 就是 改为 改成 修改为 设为 设置为 设置成 重置为 已重置为
    """,
    VALUE: "value",
    SCHEME: "bearer basic digest token negotiate ntlm apikey bot oauth",
    LITERAL: "true false yes no null nil none undefined",
    COMMON: """
        a an the this that these it its i you your we our they their he she my there here what how
        why when where which who if and or but not of in on at by for from with as are be been
        has have had can cannot could may must should will would do does did please too at-least
        all any some one only just new old use click enter type try go see check choose select
        contact follow change forgot keep make never always authentication permission access
        password user option flag argument field string minimum maximum required optional missing
        empty invalid valid incorrect correct wrong bad weak strong expired failed failure error
        denied granted accepted rejected ok success successful done updated enabled disabled
        unknown unable reset changed http https
    """,
    # Vendors' prefixes, for the tokens whose characters alone may not look random.
    PREFIX: """
        ghp- gho- ghu- ghs- ghr- github-pat- glpat- gldt- glrt- glft- glptt- glcbt- gloas- glsoat-
        glffct- glimt- glagent- glsa- glc- xoxa- xoxb- xoxe- xoxp- xoxr- xoxs- xapp- sk- rk-
        pk-live- whsec- hf- api-org- npm- pypi- shpat- shpca- shppa- shpss- sq0atp- sq0csp- dop-v1-
        lin-api- pscale- sm-aat- sm-pat- sm-sat- tk-us- fo1- fio-u- pplx- gsk- flwseck- hrku- sg-
        hvs- ya29- age-secret-key- akia asia abia acca aiza ltai eyj
    """,
}


class Kinds(NamedTuple):
    """A range of the kinds of key, with both ends."""

    first: int
    last: int


class SecretWords(NamedTuple):
    keys: Int32s  # a trie of the keys, written backwards
    key_ends: Bytes  # [32 ** 3]: whether a key may end in these bytes, by their low five bits
    followers: Int32s  # a trie


@cache
def secret_words() -> SecretWords:
    keys = {
        # PGPASSWORD and csrftoken are keys, but bypass and monkey are not.
        spelling[::-1]: -kind if kind <= CREDENTIAL and len(spelling) > 4 else kind
        for kind, words in _KEYS.items()
        for word in words.split()
        for spelling in _spellings(word)
    }
    key_ends = np.zeros((32, 32, 32), np.uint8)
    for backwards in keys:
        key_ends[tuple(byte & 31 for byte in backwards[:3])] = 1
    followers = {
        word.replace("-", " ").encode(): -kind if kind == PREFIX else kind
        for kind, words in _FOLLOWERS.items()
        for word in words.split()
    }
    return SecretWords(_trie(keys), key_ends.ravel(), _trie(followers))


def _spellings(key: str) -> list[bytes]:
    choices = [(word + " ", word) for word in key.split("_")]
    return ["".join(words).strip().encode() for words in product(*choices)]


def _trie(kinds: dict[bytes, int]) -> Int32s:
    nodes = {b"": 0}
    entries = {}
    for word, kind in kinds.items():
        for length in range(1, len(word) + 1):
            if word[:length] not in nodes:
                node = nodes[word[:length]] = len(nodes) * NODE_SIZE
                last = word[length - 1 : length]
                for byte in b" _-." if last == b" " else last + last.upper():
                    entries[nodes[word[: length - 1]] + byte] = node
        entries[nodes[word] + KIND] = kind
    trie = np.zeros(len(nodes) * NODE_SIZE, np.int32)
    trie[list(entries)] = list(entries.values())
    return trie

"""Matches Chinese questions to intents by sentence vectors, learned from made-up raw chat."""

import random

from streamw2v import Word2Vec

SLOTS = {
    "city": ["北京", "上海", "广州", "深圳", "成都", "杭州"],
    "day": ["今天", "明天", "后天", "周末"],
    "weather": ["天气", "气温", "温度", "下雨", "下雪", "刮风"],
    "ticket": ["机票", "火车票", "车票", "航班", "高铁"],
    "music": ["音乐", "歌曲", "民谣", "摇滚", "爵士"],
}
CHAT = [
    "{city}{day}{weather}怎么样", "预报说{day}{weather}有变化，记得带伞", "{weather}预报",
    "帮我预订{day}去{city}的{ticket}", "{ticket}多少钱，几点出发", "把{ticket}改签成{ticket}",
    "播放一首{music}", "我想听{music}", "{music}声音大一点", "推荐好听的{music}",
]  # fmt: skip
INTENTS = {"天气": "查询气温预报", "订票": "预订机票", "音乐": "播放民谣"}
QUESTIONS = ["北京今天天气怎么样", "明天去上海的高铁多少钱", "我想听爵士", "杭州周末下雪吗"]

rng = random.Random(0)
chat = (
    rng.choice(CHAT).format_map({slot: rng.choice(words) for slot, words in SLOTS.items()})
    for _ in range(5000)
)
model = Word2Vec(chat)

intents, questions = model.embed(INTENTS.values()), model.embed(QUESTIONS)
for question, vector, unknown in zip(QUESTIONS, questions.vectors, questions.unknown, strict=True):
    cosines = intents.vectors @ vector
    print(question, "->", list(INTENTS)[cosines.argmax()], f"{cosines.max():.2f}", *unknown)

"""Words that must not get synonyms: function words, numerals and dates.

Their neighbours are their alternatives, as `he` is to `she` and `monday` to `tuesday`.
"""

_ENGLISH = """
a an the this that these those such some any each every either neither all both no not nor none
i me my mine myself we us our ours ourselves you your yours yourself yourselves he him his himself
she her hers herself it its itself they them their theirs themselves
who whom whose which what when where why how there here then than so too very just only also
am is are was were be been being have has had having do does did doing
will would shall should can could may might must
isn aren wasn weren hasn haven hadn don doesn didn wouldn shouldn couldn
and or but if because as until while although though
at by for from in into of off on onto out over to under up down with without
about above after again against before below between during further through
few more most less least other own same once
zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety
hundred thousand million billion trillion
first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth
fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth
ii iii iv vi vii viii ix xi xii
monday tuesday wednesday thursday friday saturday sunday
january february march april june july august september october november december
jan feb mar apr jun jul aug sep oct nov dec
"""

_CHINESE = """
的 地 得 了 着 过 是 在 有 和 与 及 或 而 但 也 都 就 还 又 不 没 把 被 对 从 于 为 以 之 其 等
我 你 他 她 它 我们 你们 他们 她们 它们 这 那 这个 那个 这些 那些 吗 呢 吧 啊
零 一 二 两 三 四 五 六 七 八 九 十 百 千 万 亿
"""

STOP_WORDS = frozenset((_ENGLISH + _CHINESE).split())

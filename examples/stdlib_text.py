"""Prints the docstrings and comments of Python's standard library, a paragraph a line.

python examples/stdlib_text.py | streamw2v train
"""

import re
import sys
import sysconfig
from pathlib import Path

PROSE = re.compile(r'"""(.*?)"""|((?:^[ \t]*#.*?\n)+)', re.DOTALL | re.MULTILINE)
LEFT_OUT = {"site-packages", "dist-packages", "test", "tests", "idle_test", "encodings"}


def paragraphs():
    library = Path(sysconfig.get_path("stdlib"))
    for path in sorted(library.rglob("*.py")):
        if LEFT_OUT.isdisjoint(path.relative_to(library).parts):
            source = path.read_text(encoding="utf-8", errors="ignore")
            # The language reference is kept in strings of another kind.
            texts = [source] if path.name == "topics.py" else map("".join, PROSE.findall(source))
            for text in texts:
                for paragraph in re.split(r"\n[ \t#]*\n|\\n", text):
                    if len(words := paragraph.replace("#", " ").split()) > 3:
                        yield " ".join(words)


if __name__ == "__main__":
    sys.stdout.reconfigure(encoding="utf-8")
    sys.stdout.writelines(line + "\n" for line in paragraphs())

"""The Python in the docs runs, and the methods that it defines work."""

import re

import pytest
from helpers import BRIEF, ROOT

from labpoison_core import Attack, Defense, evaluate

SNIPPETS = {
    f"{page.stem}-{index}": code
    for page in sorted(ROOT.glob("docs/*.md"))
    for index, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S))
}


@pytest.mark.parametrize("name", SNIPPETS)
def test_snippet(name, small):
    names = {"__name__": __name__}
    exec(SNIPPETS[name], names)
    for value in names.values():
        if isinstance(value, type) and value.__module__ == __name__:
            role = "attack" if issubclass(value, Attack) else "defense"
            assert issubclass(value, Attack | Defense)
            assert not evaluate(
                small, **BRIEF | {"attack": "random", "jobs": 2, role: value()}
            ).failures

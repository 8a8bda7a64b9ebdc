"""In each case `OLD` is edited to `NEW`, and the function is `steps:step`."""

from textwrap import dedent

import pytest
from internals import CodeFingerprints, Sources

REACHED = {
    "a helper's helper": "def step(): return a()\ndef a(): return b()\ndef b(): return 'OLD'",
    "a default": "X = 'OLD'\ndef step(x=X): return x",
    "a default under the parameter's name": "x = 'OLD'\ndef step(x=x): return x",
    "a constant's constant": "A = 'OLD'\nB = [A]\ndef step(): return B",
    "a later change": "X = {}\nX['a'] = 'OLD'\ndef step(): return X",
    "a change through an alias": "X = []\nY = X\nY.append('OLD')\ndef step(): return X",
    "a method": "class A:\n def f(self): return 'OLD'\nclass B(A): ...\ndef step(): return B().f()",
    "a decorator": "def wrap(f): return lambda: 'OLD'\n@wrap\ndef step(): ...",
    "a global that is set": "def init():\n global X\n X = 'OLD'\nok = init()\ndef step(): return X",
    "a registry": "R = []\ndef add(f): R.append(f)\n@add\ndef one(): return 'OLD'\ndef step(): return R",
    "a dispatch": """
        from functools import singledispatch
        @singledispatch
        def show(x): ...
        @show.register
        def for_int(x: int): return 'OLD'
        def step(): return show(1)
    """,
    "a subclass hook": """
        class Base:
            def __init_subclass__(cls): Base.last = cls
        class One(Base): value = 'OLD'
        def step(): return Base.last.value
    """,
    "globals()": "def a(): return 'OLD'\ndef step(): return globals()['a']()",
    "eval": "A = 'OLD'\ndef step(): return eval('A')",
    "pandas' query": "A = 'OLD'\ndef step(frame): return frame.query('x == @A')",
    "a comprehension's source": "x = 'OLD'\ndef step(): return [x for x in x]",
    "a branch": "import os\nif os.name: A = 'OLD'\nelse: A = 1\ndef step(): return A",
    "a docstring that is read": "def step():\n 'OLD'\n return step.__doc__",
    "an annotation": "def step(a: 'OLD'): ...",
    "a library's name": "import OLD as lib\ndef step(): return lib.f()",
    "a setting": "import lib\nlib.mode = 'OLD'\ndef step(): return lib.f()",
    "a module": "import pkg.util\ndef step(): return pkg.util.f() --- def f(): return 'OLD'",
    "an alias": "from pkg import util as u\ndef step(): return u.f() --- def f(): return 'OLD'",
    "a star": "from pkg.util import *\ndef step(): return f() --- def f(): return 'OLD'",
    "an inner import": "def step():\n from pkg.util import f\n return f() --- def f(): return 'OLD'",
    "a re-export": "from pkg.util import step --- def step(): return 'OLD'",
    "a dot import": "from pkg.util import f\nstep = f --- from . import util\ndef f(): util.g\ng = 'OLD'",
    "getattr": "from pkg import util\ndef step(n): return getattr(util, n)() --- def f(): return 'OLD'",
    "an import by name": "import importlib\ndef step(n): return importlib.import_module(n).f() --- f = 'OLD'",
    "an import's effect": "import pkg.util\ndef step(): ... --- import os\nos.environ['A'] = 'OLD'",
    "a plug-in": """
        R = []
        def add(f): R.append(f)
        import pkg.util
        def step(): return R --- from steps import add\n        @add\n        def one(): return 'OLD'
    """,
    "a folder put on sys.path": "import util\ndef step(): return util.f() --- def f(): return 'OLD'",
    "a name from that folder": "from util import f\ndef step(): return f() --- def f(): return 'OLD'",
    "an alias in quotes": "Frame = OLD\ndef step(a: dict[str, 'Frame']): ...",
    "an attribute that is set": "class S: x = 1\ndef f(): S.x = 'OLD'\nok = f()\ndef step(): return S.x",
    "a frame in a query": "RATES = 'OLD'\ndef step(db): return db.sql('from a join RATES using (b)')",
    "a registry of wrappers": """
        R = []
        def add(name):
            def decorate(f):
                def wrapper(*a, **k): return f(*a, **k)
                R.append(wrapper)
            return decorate
        @add("one")
        def one(): return 'OLD'
        def step(): return R
    """,
    "a wrapper that is called on import": """
        R = []
        def noted(f):
            def wrapper(*a, **k): R.append(a)
            return wrapper
        @noted
        def one(x): ...
        done = one('OLD')
        def step(): return R
    """,
    "a library's registry": "import lib\n@lib.register\nclass A: k = 'OLD'\ndef step(x): return x.a.k",
    "a call of a library whose value is kept": "import lib\nok = lib.execute('OLD')\ndef step(): ...",
    "the same through a function": "import lib\ndef f(): lib.define('OLD')\nok = f()\ndef step(): ...",
    "a patch by a function": "import lib\ndef f(): lib.A.b = 'OLD'\nok = f()\ndef step(): ...",
    "a seed whose value is kept": "import numpy as np\nok = np.random.seed(OLD)\ndef step(): ...",
    "a frame after a comma": "b = OLD()\ndef step(db): return db.sql('select * from a, b')",
    "a frame in a computed query": "b = OLD()\ndef step(db, text): return db.sql(text)",
    "an imported frame": "from pkg.util import b\ndef step(db, text): return db.sql(text) --- b = OLD()",
    "a frame by its name": "b = OLD()\ndef step(db): return db.table('b')",
    "pandas' eval": "import pandas as pd\nK = 'OLD'\ndef step(text): return pd.eval(text)",
    "a formula": "from patsy import dmatrix\ndef f(x): return 'OLD'\ndef step(): return dmatrix('f(x)')",
    "the module's variables": "A = 'OLD'\nALL = vars()\ndef step(): return ALL['A']",
    "a renamed importer": "from importlib import import_module as m\ndef step(n): m(n) --- f = 'OLD'",
    "a module that does not parse": "import pkg.util\ndef step(): ... --- OLD(",
}
UNREACHED = {
    "a comment": "def step(): return 1  # OLD",
    "docstrings": "'OLD'\nclass A:\n 'OLD'\ndef step():\n 'OLD'\n return A",
    "another function": "def step(): return 1\ndef other(): return 'OLD'",
    "another constant": "import re\nA = re.compile('OLD')\nB = re.compile('b')\ndef step(): return B",
    "a function under a parameter's name": "def orders(): return 'OLD'\ndef step(orders): return orders",
    "a function under a local's name": "def a(): return 'OLD'\ndef step():\n a = 1\n return [a for _ in 'x']",
    "one with the same decorator": "def d(f): return f\n@d\ndef step(): ...\n@d\ndef other(): return 'OLD'",
    "one whose wrapper reads the same settings": """
        SETTINGS = {"tries": 3}
        def retried(f):
            def wrapper(*a, **k): return [f(*a, **k) for _ in range(SETTINGS["tries"])]
            return wrapper
        @retried
        def step(): ...
        @retried
        def other(): return 'OLD'
    """,
    "a constant made with the same logger": """
        import logging
        log = logging.getLogger(__name__)
        def make(): log.info('OLD')
        OTHER = make()
        def step(): log.info("step")
    """,
    "a word in a message": "def step(): print('read from other')\ndef other(): return 'OLD'",
    "a sibling class": "class A: ...\nclass B(A): x = 'OLD'\nclass C(A): ...\ndef step(): return C",
    "a dataclass": "from dataclasses import dataclass\n@dataclass\nclass A: x = 'OLD'\ndef step(): ...",
    "another frame": "import pandas as pd\nA = pd.DataFrame('OLD')\ndef step(db): return db.sql('from b')",
    "another query": "A, B = 'x', 1\nC = 'OLD'\ndef step(db): return db.sql(A)",
    "a function under a column's name": "def a(): return 'OLD'\ndef step(db): db.sql('select a from b')",
    "a module that a computed name cannot be": "def step(n): __import__(f'rules.{n}') --- f = 'OLD'",
    "the main block": "def step(): ...\nif __name__ == '__main__': print('OLD')",
    "another imported name": "from os import path, OLD\ndef step(): return path",
    "an optional import": "try: import OLD\nexcept ImportError: pass\ndef step(): ...",
    "its neighbour": "from pkg import util\ndef step(): util.f() --- f = 1\ndef g(): return 'OLD'",
    "a module that is not imported": "def step(): ... --- print('OLD')",
}


def fingerprint(project, text):
    steps, _, util = dedent(text).partition(" --- ")
    project.write("steps.py", steps.encode())
    project.write("pkg/util.py", util.encode())
    return CodeFingerprints(Sources(project.root)).of("steps:step")


@pytest.mark.parametrize("case", REACHED)
def test_an_edit_counts(project, case):
    assert fingerprint(project, REACHED[case]) != fingerprint(project, REACHED[case].replace("OLD", "NEW"))


@pytest.mark.parametrize("case", UNREACHED)
def test_an_edit_does_not_count(project, case):
    assert fingerprint(project, UNREACHED[case]) == fingerprint(
        project, UNREACHED[case].replace("OLD", "NEW")
    )


def test_layout_and_the_order_of_functions_and_imports_do_not_count(project):
    one = "import a, b\ndef step(x): return f(x, 'a')\ndef f(x, y): return a.g(b, x + 1_0)"
    two = (
        'import b\r\nimport a\r\ndef f(x, y):\r\n  return a.g(b, (x + 10),)\r\ndef step(x): return f(x, "a")'
    )
    assert fingerprint(project, one) == fingerprint(project, two)


def test_a_package_may_bind_a_function_over_the_module_of_its_name(project):
    project.write("pkg/__init__.py", "from .util import util\nfrom .util import *")
    text = "from pkg import util\ndef step(): util() --- from pkg import *\ndef util(): return 'OLD'"
    assert fingerprint(project, text) != fingerprint(project, text.replace("OLD", "NEW"))


def test_the_order_of_assignments_counts(project):
    step = "\ndef step(): return B"
    assert fingerprint(project, "A = 1\nB = A\nA = 2" + step) != fingerprint(
        project, "A = 1\nA = 2\nB = A" + step
    )


def test_an_expression_deeper_than_the_stack_has_a_fingerprint(project):
    chain = "def step(): return " + " + ".join("1" * 1200)
    assert fingerprint(project, chain) != fingerprint(project, chain + " + 1")


def test_a_fingerprint_is_the_same_on_every_version_of_python(project, snapshot):
    source = """
        class Box:
            size: int = 0x10
        async def step(a, /, *b, c=b"x", **d) -> "Box":
            match a:
                case [1, *rest] | {"k": rest}:
                    return f"{rest!r:>{c}} é" f'{a=}' "z"
            return Box, lambda: (yield), [x async for x in b if not x], 1e3j, ...
    """
    assert fingerprint(project, source) == snapshot

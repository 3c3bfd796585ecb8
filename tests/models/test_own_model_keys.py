"""What changes the key of a user's model, and what must not."""

import os
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import pytest

from anchor_av.core.requests import Request
from anchor_av.models.registry import open_model

HELLO = Request(("Hello",))
# In each of these, the model depends on the number that takes the place of `$`.
DEPENDENCIES = {
    "constant": "def mine(r): return '$'",
    "default": "def mine(r, n=$): return str(n)",
    "keyword default": "def mine(r, *, n=$): return str(n)",
    "global": "N = {'a': [$], 'b': {'x', 'y', 'z'}}\ndef mine(r): return str([N for _ in 'a'])",
    "closure": "def make(n): return lambda r: str(n)\nmine = make($)",
    "helper": "def a(n): return b(n) if n else $\ndef b(n): return a(0)\nmine = lambda r: b(1)",
    "partial": "from functools import partial\nmine = partial(lambda n, r: str(n), $)",
    "inner partial": "import functools\nf = functools.partial(str, $)\ndef mine(r): return f()",
    "version": "def mine(r): return 'A'\nmine.version = $",
    "attribute": "class M:\n def __call__(s, r): return str(s.n)\nmine = M(); mine.n = $",
    "bound method": "class M:\n def ask(s, r): return str(s.n)\nm = M(); m.n = $; mine = m.ask",
    "inherited property": "class B:\n @property\n def n(s): return $\n"
    "class M(B):\n def __call__(s, r): return str(super().n)\nmine = M()",
    "slots": "import dataclasses as d\n@d.dataclass(slots=True)\nclass M:\n n: int\n"
    " def __call__(s, r): return str(s.n)\nmine = M($)",
    "enum": "import enum\nE = enum.IntEnum('E', 'a b')\nN = E($)\ndef mine(r): return str(N)",
    "pydantic": "import pydantic\nclass C(pydantic.BaseModel):\n n: int\nc = C(n=$)\n"
    "def mine(r): return str(c.n)",
    "namespace": "import argparse\na = argparse.Namespace(n=$)\ndef mine(r): return str(a.n)",
    "read-only view": "import types\nv = types.MappingProxyType({'n': $})\nmine = lambda r: v['n']",
    "pattern": "import re\nP = re.compile('$')\ndef mine(r): return P.pattern",
    "decorated": "import functools\nf = functools.cache(lambda: '$')\ndef mine(r): return f()",
    "context decorator": "import contextlib\nc = contextlib.contextmanager(lambda: (yield))\n"
    "mine = c()(lambda r: '$')",
    "list that is read": "seen = [$]\ndef mine(r):\n seen.append(1); return str(seen[0])",
    "list that a helper reads": "seen = [$]\ndef first(): return seen[0]\n"
    "def mine(r):\n seen.append(1); return str(first())",
    "counter that is read": "class M:\n def __call__(s, r):\n  s.n += 1; return str(s.n)\n"
    "mine = M(); mine.n = $",
    "counter read by name": "class M:\n def __call__(s, r):\n  s.n += 1; return str(vars(s))\n"
    "mine = M(); mine.n = $",
    "generator": "g = (n for n in [$, 5])\ndef mine(r): return str(next(g))",
    "array": "import numpy as np\nw = np.zeros((99, 99)).T; w[50, 50] = $\n"
    "def mine(r): return str(w.sum())",
    "array inside a library": "import numpy as np, scipy.sparse as s\n"
    "w = s.csr_array(np.eye(2) * $)\ndef mine(r): return str(w.sum())",
    "file of weights": "import pathlib; pathlib.Path('w.pt').write_text(str($))\n"
    "def mine(r): return open('w.pt').name",
    "folder of weights": "import pathlib; p = pathlib.Path('ckpt'); p.mkdir(exist_ok=True)\n"
    "(p / 'model.safetensors').write_text(str($))\ndef mine(r): return p.name",
    "address of a client": "import openai\n"
    "c = openai.OpenAI(base_url='http://127.0.0.1/v$', api_key='x')\nmine = lambda r: c.api_key",
}
NETWORK = """
import torch
torch.manual_seed(0)
class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.BatchNorm1d(4))
net = Net().to(torch.bfloat16).eval()
@torch.no_grad()
def mine(request):
    return str(net.layers(torch.ones(1, 4, dtype=torch.bfloat16)))
"""


def cell(source, file="<cell 1>"):
    """Runs code as a notebook does, with no source file, and returns its names."""
    names = vars(ModuleType("__main__"))
    exec(compile(source, file, "exec"), names)
    return names


def filled(source, number):
    return source.replace("$", str(number))


def key(given):
    return open_model(given, {}).profile.identity["version"]


@pytest.mark.parametrize("source", DEPENDENCIES.values(), ids=DEPENDENCIES)
def test_the_key_follows_what_the_model_depends_on_and_not_where_it_was_written(source):
    first = key(cell(filled(source, 1))["mine"])
    assert key(cell(f"# A comment.\nunused = 5\n{filled(source, 1)}", "<cell 2>")["mine"]) == first
    assert key(cell(filled(source, 2))["mine"]) != first


def test_keys_are_the_same_in_another_process():
    sources = [filled(source, 1) for source in DEPENDENCIES.values()]
    sources.append("from random import choice\ndef mine(r): return choice('AB')")
    sources.append("from numpy.random import choice\ndef mine(r): return choice(['A', 'B'])")
    script = (
        "from anchor_av.models.registry import open_model\n"
        f"for source in {sources!r}:\n"
        "    exec(source, names := {'__name__': '__main__'})\n"
        "    print(open_model(names['mine'], {}).profile.identity['version'])"
    )
    environment = os.environ | {"PYTHONHASHSEED": "7", "PYTHONPATH": os.pathsep.join(sys.path)}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert printed.split() == [key(cell(source)["mine"]) for source in sources]


@pytest.mark.parametrize(
    "source",
    [
        "seen = []\ndef mine(r):\n seen.append(r); return 'A'",
        "n = 0\ndef mine(r):\n global n; n += len(r.parts); return 'A'",
        "n = {'calls': 0}\ndef mine(r):\n n['calls'] += 1; n[r] = 1; return 'A'",
        "def make():\n n = 0\n def mine(r):\n  nonlocal n; n += 1; return 'A'\n return mine\n"
        "mine = make()",
        "def mine(r):\n mine.calls += 1; return 'A'\nmine.calls = 0",
        "import dataclasses as d\n@d.dataclass\nclass M:\n seen: list\n n: int = 0\n"
        " def batch(s, rs):\n  s.seen.extend(rs); s.n += 1; return ['A']\nmine = M([])",
        "import logging, threading\nlog, lock = logging.getLogger('x'), threading.Lock()\n"
        "def mine(r):\n with lock: log.debug('asked')\n return 'A'",
        "import openai\nclient = openai.OpenAI()\ndef mine(r):\n"
        " said = client.chat.completions.create(model='m', messages=[])\n"
        " return said.choices[0].message.content",
    ],
)
def test_logs_counters_and_connections_leave_the_key_alone(source, server):
    server.models["m"] = "A"
    mine = cell(source)["mine"]
    before = key(mine)
    assert open_model(mine, {}).generate(HELLO).text == "A"
    assert key(mine) == before


@pytest.mark.parametrize(
    "source",
    [
        "import own_helpers\ndef mine(r): return own_helpers.answer()",
        "from own_helpers import answer\ndef mine(r): return answer()",
        "def mine(r):\n from own_helpers import answer\n return answer()",
    ],
)
def test_the_users_other_files_are_followed(source, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    keys = []
    for letter in "AAB":
        Path("own_helpers.py").write_text(f"LETTER = {letter!r}\ndef answer(): return LETTER")
        keys.append(key(cell(source)["mine"]))
        del sys.modules["own_helpers"]
    assert keys[0] == keys[1] != keys[2]


def test_every_weight_and_buffer_of_a_torch_module_counts():
    pytest.importorskip("torch")
    names = cell(NETWORK)
    keys = [key(names["mine"])]
    open_model(names["mine"], {}).generate(HELLO)
    assert key(names["mine"]) == key(cell(NETWORK)["mine"]) == keys[0]
    for tensor in names["net"].state_dict().values():
        tensor.view(-1)[-1] += 1
        keys.append(key(names["mine"]))
    assert len(set(keys)) == 8


def test_weights_that_cannot_be_read_are_never_taken_to_be_the_same(caplog):
    pytest.importorskip("torch")
    mine = cell(f"{NETWORK}\nnet.to('meta')")["mine"]
    assert key(mine) != key(mine)
    assert "nothing that it gave is reused" in caplog.text

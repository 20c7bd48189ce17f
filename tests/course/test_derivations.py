"""Every layer and optimiser, in numpy or in C, has a complete derivation in a notebook.

A Markdown cell tagged `derives:NAME` opens the derivation of the files called NAME. It runs to the
next cell with such a tag, or to the end of the notebook. One tagged `resumes:NAME` goes back to it.
"""

import ast
import re
from dataclasses import dataclass, field
from pathlib import Path

import jupytext
import pytest

ROOT = Path(__file__).parents[2]
KINDS = ("input", "trunk", "head", "optimisers")
# These only wire layers together. The block's derivation covers them.
WIRING = ("input/symbols", "trunk/block", "trunk/pre_norm", "trunk/trunk", "head/softmax")
WIRING += ("head/location_scale", "head/blend")
MEASURING = ("check_gradient", "check_backward")


@dataclass
class Section:
    prose: str = ""
    code: list[ast.AST] = field(default_factory=list)

    def calls(self, *names):
        return [
            node
            for node in self.code
            if isinstance(node, ast.Call) and ast.unparse(node.func) in names
        ]

    @property
    def strings(self):
        constants = (node.value for node in self.code if isinstance(node, ast.Constant))
        return [value for value in constants if isinstance(value, str)]


def read_sections(root):
    sections = {}
    for path in sorted(root.glob("notebooks/src/*.py")):
        current = []
        for cell in jupytext.read(path).cells:
            tags = [tag for tag in cell.metadata.get("tags", []) if tag.startswith("derives:")]
            if tags:
                current = [Section() for _ in tags]
                for tag, section in zip(tags, current, strict=True):
                    sections.setdefault(tag.removeprefix("derives:"), []).append(section)
            for tag in cell.metadata.get("tags", []):
                if tag.startswith("resumes:"):
                    current = sections[tag.removeprefix("resumes:")][-1:]
            for section in current:
                if cell.cell_type == "code":
                    section.code += ast.walk(ast.parse(cell.source))
                else:
                    section.prose += cell.source
    return sections


def source_files(root):
    python = (path for kind in KINDS for path in root.glob(f"qapla/model/{kind}/[!_]*.py"))
    c = (path for kind in KINDS for path in root.glob(f"firmware/engine/{kind}/*.c"))
    return sorted(p for p in [*python, *c] if f"{p.parent.name}/{p.stem}" not in WIRING)


def missing_parts(section, name):
    parts = {
        "an equation": "$$" in section.prose,
        "numpy written out": any(isinstance(node, ast.FunctionDef) for node in section.code),
        "an assertion": section.calls("check", "check_tensors", *MEASURING),
        "a C listing": section.calls("show_c"),
        "a run of the C": section.calls("check_c"),
        "its cost": "multiply-add" in " ".join([section.prose, *section.strings]),
        "a picture": section.calls("plt.subplots", "plt.show", "plt.figure", "canvas"),
        "a mistake that is caught": section.calls("caught"),
        "an exercise": section.calls("check_answer"),
        "its lines of the one-file program": section.calls("explains", "would_change"),
        "a folded answer": "<details>" in section.prose,
    }
    return [f"the derivation of {name} lacks {part}" for part, found in parts.items() if not found]


def gaps(root):
    """What the notebooks under `root` owe to its layers and optimisers."""
    sections, files = read_sections(root), source_files(root)
    found = [gap for name in sections for s in sections[name] for gap in missing_parts(s, name)]
    stale = sections.keys() - {path.stem for path in files} - {"block"}
    found += [f"{name} is derived, but is no layer or optimiser" for name in sorted(stale)]
    found += [f"{name} has no derivation" for name in {"block"} - sections.keys()]
    for path in files:
        name = f"{path.parent.name}/{path.name}"
        if path.stem not in sections:
            found.append(f"{name} has no derivation: tag one with derives:{path.stem}")
            continue
        measured = any(section.calls(*MEASURING) for section in sections[path.stem])
        if path.parent.name != "optimisers" and not measured:
            found.append(f"the derivation of {path.stem} lacks central differences")
        found += [
            f"{function} of {name} is not in its derivation"
            for function in unused_functions(path, sections[path.stem])
        ]
    return found


def unused_functions(path, sections):
    """A second layer in an old file needs deriving too, so look at each backward function."""
    source = path.read_text(encoding="utf-8")
    if path.suffix == ".py":
        nodes = (node for section in sections for node in section.code)
        used = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
        return sorted(set(re.findall(r"^def (\w+_backward)\b", source, re.M)) - used)
    listings = (call for section in sections for call in section.calls("show_c"))
    shown = [[ast.literal_eval(argument) for argument in call.args] for call in listings]
    used = {name for file, *names in shown if Path(file).name == path.name for name in names}
    if not used:
        return ["the source"]
    return sorted(set(re.findall(r"^void (qp_\w+_backward\w*)\(", source, re.M)) - used)


def test_every_layer_and_optimiser_is_derived():
    assert {(path.parent.name, path.suffix) for path in source_files(ROOT)} == {
        (kind, suffix) for kind in KINDS for suffix in (".py", ".c")
    }
    assert gaps(ROOT) == []


@pytest.fixture
def copy(tmp_path):
    for path in [*source_files(ROOT), *ROOT.glob("notebooks/src/*.py")]:
        target = tmp_path / path.relative_to(ROOT)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(path.read_bytes())
    return tmp_path


@pytest.mark.parametrize(
    ("file", "addition", "gap"),
    [
        ("qapla/model/trunk/silu.py", "", "trunk/silu.py has no derivation"),
        ("firmware/engine/optimisers/lion.c", "", "optimisers/lion.c has no derivation"),
        ("qapla/model/trunk/norm.py", "def qk_norm_backward(): ...", "qk_norm_backward of"),
        ("firmware/engine/trunk/relu.c", "void qp_relu2_backward() {}", "qp_relu2_backward of"),
        (
            "notebooks/src/19_new.py",
            '# %% [markdown] tags=["derives:silu"]\n# A',
            "silu is derived",
        ),
    ],
)
def test_something_new_without_a_derivation_is_noticed(copy, file, addition, gap):
    with (copy / file).open("a", encoding="utf-8") as source:
        source.write(addition)
    assert any(gap in found for found in gaps(copy))


@pytest.mark.parametrize(
    "part",
    [
        "$$",
        "check_gradient(",
        "check_c(",
        "show_c(",
        "caught(",
        "check_answer(",
        "explains(",
        "<details>",
    ],
)
def test_a_derivation_with_a_part_missing_is_noticed(copy, part):
    notebook = copy / "notebooks/src/07_attention.py"
    source = notebook.read_text(encoding="utf-8").replace("check_backward(", "check_gradient(")
    notebook.write_text(source.replace(part, "print(" if "(" in part else ""), encoding="utf-8")
    assert any("the derivation of attention lacks" in found for found in gaps(copy))

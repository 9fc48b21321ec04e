"""Lists what a program may rely on in a checkout: its public names, arguments and flags.

Usage, in the root of a release: PYTHONPATH=. python public_api.py > api.json
"""

import ast
import importlib
import inspect
import json
import sys
from pathlib import Path

PACKAGES = ("data_pipelines", "mulmon_tf", "run_harness", "scene_objects", "voxel_ige")


def arguments(function):
    """Each as NAME, NAME= if it is optional, or *NAME; after "*" if it is keyword-only."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return None
    marks = {"VAR_POSITIONAL": "*", "VAR_KEYWORD": "**", "KEYWORD_ONLY": "* "}
    return [
        marks.get(each.kind.name, "") + each.name + "=" * (each.default is not each.empty)
        for each in parameters
    ]


def find(module, name):
    found = importlib.import_module(module)
    for part in name.split("."):
        found = getattr(found, part)
    return found


def flags(package):
    from run_harness import cli

    found = {}
    for name, script in importlib.import_module(f"{package}.__main__").COMMANDS.items():
        importlib.import_module(script).define(values := cli.Flags())
        found[name] = {flag: values[flag].default_as_str for flag in sorted(values)}
    return found


def _defined(body, prefix=""):
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and not node.name.startswith("_"):
            yield prefix + node.name
            if isinstance(node, ast.ClassDef):
                yield from _defined(node.body, f"{prefix}{node.name}.")
        elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value and not prefix:
            for target in getattr(node, "targets", None) or [node.target]:
                names = (each.id for each in ast.walk(target) if isinstance(each, ast.Name))
                yield from (name for name in names if name.isupper() and name[0] != "_")


def describe():
    names = {}
    for path in sorted(path for package in PACKAGES for path in Path(package).rglob("*.py")):
        module = ".".join(path.with_suffix("").parts).removesuffix(".__init__")
        exported = getattr(importlib.import_module(module), "__all__", ())
        listed = [*_defined(ast.parse(path.read_text("utf-8")).body), *exported]
        names[module] = {name: arguments(find(module, name)) for name in listed}
    programs = [package for package in PACKAGES if Path(package, "__main__.py").exists()]
    return {"names": names, "flags": {package: flags(package) for package in programs}}


if __name__ == "__main__":
    sections = [
        f' "{section}": {{\n'
        + ",\n".join(f'  "{key}": {json.dumps(value)}' for key, value in entries.items())
        + "\n }"
        for section, entries in describe().items()
    ]
    sys.stdout.write("{\n" + ",\n".join(sections) + "\n}\n")

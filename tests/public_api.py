"""Lists what the user docs show, and so what a program may rely on.

Usage, in the root of a release: PYTHONPATH=. python tests/public_api.py > api.json
"""

import ast
import importlib
import inspect
import json
import re
import sys
from pathlib import Path

PROGRAMS = ("data_pipelines", "mulmon_tf", "scene_objects", "voxel_ige")
MAINTAINERS_PAGES = ("architecture.md", "papers.md")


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
    value = importlib.import_module(module)
    for part in name.split("."):
        value = getattr(value, part)
    return value


def flags(package):
    from run_harness import cli

    defaults = {}
    for name, script in importlib.import_module(f"{package}.__main__").COMMANDS.items():
        importlib.import_module(script).define(values := cli.Flags())
        defaults[name] = {flag: values[flag].default_as_str for flag in sorted(values)}
    return defaults


def choices():
    """The names that --preset and --model take."""
    return {
        f"{package}.{table}": list(find(f"{package}.runs", table))
        for package in ("mulmon_tf", "voxel_ige")
        for table in ("PRESETS", "MODELS")
    }


def documented_names():
    """By module: top-level names, the members that the docs show, and the plug-in's imports."""
    pages = [Path("README.md"), *Path("docs").glob("*.md")]
    text = "\n".join(p.read_text("utf-8") for p in pages if p.name not in MAINTAINERS_PAGES)
    shown = set(re.findall(r"\.(\w+)|`(\w+)\(", text))
    shown = {name for pair in shown for name in pair}
    names = {"data_pipelines.formats.meshes": ["read"]}
    for package in (*PROGRAMS, "run_harness"):
        names[package] = list(importlib.import_module(package).__all__)
        for name in list(names[package]):
            if inspect.isclass(value := find(package, name)):
                members = sorted(shown & vars(value).keys())
                names[package] += [f"{name}.{each}" for each in members if each[0] != "_"]
    for node in ast.walk(ast.parse(Path("tests/toy_plugin.py").read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            names[node.module] = [alias.name for alias in node.names]
    return names


def describe():
    return {
        "names": {
            module: {name: arguments(find(module, name)) for name in names}
            for module, names in documented_names().items()
        },
        "flags": {package: flags(package) for package in PROGRAMS},
        "choices": choices(),
    }


if __name__ == "__main__":
    sections = [
        f' "{section}": {{\n'
        + ",\n".join(f'  "{key}": {json.dumps(value)}' for key, value in entries.items())
        + "\n }"
        for section, entries in describe().items()
    ]
    sys.stdout.write("{\n" + ",\n".join(sections) + "\n}\n")

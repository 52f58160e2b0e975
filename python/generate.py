"""Writes the parts of the package that follow from the catalogue of pipeline files.

usage: generate.py EXTENSION_MODULE FOLDER
"""

import importlib.util
import json
import sys
import textwrap
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

from nanobind.stubgen import StubGen

Json = dict[str, Any]

# Dataset has these itself, since they also take Python's callables.
HANDWRITTEN_STAGES = {"map", "filter"}

# The definitions of the JSON Schema, and its plain types.
ANNOTATIONS = {
    "boolean": "bool",
    "integer": "int",
    "number": "float",
    "string": "str",
    "text": "Text",
    "dtype": "DTypeLike",
    "values": "Any",
    "call": "Function | str | Mapping[str, Any]",
    "pipeline": "PipelineLike",
    "null": "None",
}

HEADER = '''"""{}

Generated from the catalogue of pipeline files.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from mirrorfeed import _arguments
from mirrorfeed._core import Array, Function

if TYPE_CHECKING:
    from mirrorfeed._arguments import ArrayLike, DTypeLike, PipelineLike, Text
    from mirrorfeed._dataset import Dataset
'''


def choices(schema: Json) -> list[str]:
    """The annotations of the types that a schema allows."""
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        if name == "variable":  # Only in files.
            return []
        return ["ArrayLike" if name == "array" else ANNOTATIONS[name]]
    if "enum" in schema:
        return [f"Literal[{', '.join(map(repr, schema['enum']))}]"]
    if "anyOf" in schema:
        return [each for option in schema["anyOf"] for each in choices(option)]
    if "if" in schema:
        return choices(schema["then"]) + choices(schema["else"])
    kind = schema["type"]
    if kind == "array":
        return [f"Sequence[{annotation(schema['items'])}]"]
    if kind == "object":
        values = schema["additionalProperties"]
        return [f"Mapping[str, {annotation(values) if values else 'Any'}]"]
    return [ANNOTATIONS[each] for each in ([kind] if isinstance(kind, str) else kind)]


def annotation(schema: Json) -> str:
    return " | ".join(dict.fromkeys(choices(schema)))


def signature_and_arguments(entry: Json) -> tuple[list[str], str]:
    """The parameters in Python, and the expression that hands them on."""
    if "schema" in entry:
        if "ArrayLike" in annotation(entry["schema"]):
            fields = "Mapping[str, ArrayLike] | tuple[ArrayLike, ...] | ArrayLike"
            return [f"fields: {fields}"], "_arguments.named_arrays(fields)"
        return [f"fields: {annotation(entry['schema'])}"], "fields"

    # Of many, only the first and those that are required can go by position.
    # Otherwise range(2, 9) would quietly start at 9. tf.data has batch(8, True).
    parameters = entry["parameters"]
    usual_seconds = "drop_remainder", "columns"
    is_short = len(parameters) <= 2 or parameters[1]["name"] in usual_seconds
    positional = 2 if is_short else 1
    leading = [p for i, p in enumerate(parameters) if p["required"] or i < positional]
    named = [p for p in parameters if p not in leading]
    signature = [*map(declaration, leading), *["*"] * bool(named)]
    signature += map(declaration, named)
    values = ", ".join(f"{p['name']!r}: {value_of(p)}" for p in parameters)
    return signature, f"_arguments.given({{{values}}})"


def declaration(parameter: Json) -> str:
    text = f"{parameter['name']}: {annotation(parameter['schema'])}"
    return text if parameter["required"] else f"{text} | None = None"


def value_of(parameter: Json) -> str:
    name: str = parameter["name"]
    is_array = annotation(parameter["schema"]) == "ArrayLike"
    return f"_arguments.to_array({name})" if is_array else name


def function(entry: Json, builder: str, result: str, is_method: bool = False) -> str:
    signature, arguments = signature_and_arguments(entry)
    if is_method:
        signature.insert(0, "self")
    docstring = textwrap.fill(entry["summary"], 80, subsequent_indent="    ")
    return (
        f"def {entry['name']}({', '.join(signature)}) -> {result}:\n"
        f'    """{docstring}"""\n'
        f"    return {builder}({entry['name']!r}, {arguments})\n"
    )


def module_of(summary: str, entries: list[Json], builder: str, result: str) -> str:
    names = [entry["name"] for entry in entries]
    functions = (function(entry, f"_arguments.{builder}", result) for entry in entries)
    return joined([HEADER.format(summary), f"__all__ = {names!r}\n", *functions])


def stages(entries: list[Json]) -> str:
    methods = [
        "def _add_stage(self, name: str, arguments: object) -> Dataset:\n"
        "    raise NotImplementedError\n"
    ]
    methods += (
        function(entry, "self._add_stage", "Dataset", is_method=True)
        for entry in entries
        if entry["name"] not in HANDWRITTEN_STAGES
    )
    body = textwrap.indent("\n".join(methods), "    ")
    return joined([HEADER.format("The stages of a Dataset."), f"class Stages:\n{body}"])


def settings(catalog: Json) -> str:
    def typed_dict(name: str, parameters: list[Json]) -> str:
        keys = (f"    {p['name']}: {annotation(p['schema'])}\n" for p in parameters)
        return f"class {name}(TypedDict, total=False):\n{''.join(keys)}"

    return joined(
        [
            HEADER.format("The settings of strategies and feeds."),
            typed_dict("StrategySettings", catalog["strategy_settings"]),
            typed_dict("FeedSettings", catalog["feed_settings"]),
        ]
    )


def joined(parts: Iterable[str]) -> str:
    return "\n\n".join(parts)


def load_alone(path: str) -> ModuleType:
    """The package around it cannot be imported yet."""
    spec = importlib.util.spec_from_file_location("mirrorfeed._core", path)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def stub_of(module: ModuleType) -> str:
    generator = StubGen(module)
    generator.put(module)
    text: str = generator.get()
    return text


def main() -> None:
    core = load_alone(sys.argv[1])
    catalog = json.loads(core.describe_catalog())
    files = {
        "_core.pyi": stub_of(core),
        "_settings.py": settings(catalog),
        "_stages.py": stages(catalog["stages"]),
        "_sources.py": module_of(
            "The sources that a Dataset starts with.",
            catalog["sources"],
            "build_source",
            "Dataset",
        ),
        "arrays.py": module_of(
            "Arrays for from_tensor_slices. Each takes a range of `rows` to keep.",
            catalog["arrays"],
            "build_array",
            "Array",
        ),
        "fn.py": module_of(
            "The built-in functions for map and filter, which run without the GIL.",
            catalog["functions"],
            "build_function",
            "Function",
        ),
    }
    for name, text in files.items():
        Path(sys.argv[2], name).write_text(text, "utf-8")


if __name__ == "__main__":
    main()

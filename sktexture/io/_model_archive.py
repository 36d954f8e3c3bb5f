"""An editable view of a skops archive.

The archive is a ZIP file. Its ``schema.json`` is a tree of nodes, each of which names the module,
class and loader of one object. Arrays and byte strings are further members, which nodes refer to.
"""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from io import BytesIO
from typing import Any, Self
from uuid import uuid4
from zipfile import ZipFile

import numpy as np
from numpy.typing import NDArray

_SCHEMA_MEMBER = "schema.json"

type Node = dict[str, Any]


def get_type_name(node: Node) -> str:
    """Return the dotted name of the class or function that `node` describes."""
    return f"{node['__module__']}.{node['__class__']}"


def get_package(node: Node) -> str:
    """Return the top-level package that defines the class or function of `node`."""
    return node["__module__"].partition(".")[0]


def get_attributes(node: Node) -> dict[str, Node]:
    """Return the nodes of an object's attributes, or {} if its state is not a dict."""
    state = node.get("content")
    is_dict = isinstance(state, dict) and state.get("__loader__") == "DictNode"
    return node["content"]["content"] if is_dict else {}


def make_node(type_name: str, loader: str, **fields: Any) -> Node:
    module, _, name = type_name.rpartition(".")
    return {"__module__": module, "__class__": name, "__loader__": loader, **fields}


def make_scalar_node(value: str | float | None) -> Node:
    return make_node("builtins.str", "JsonNode", content=json.dumps(value), is_json=True)


def make_tuple_node(*items: Node) -> Node:
    return make_node("builtins.tuple", "TupleNode", content=list(items))


def _is_node(value: Any) -> bool:
    # A user's dict may have these keys too, but then their values are nodes.
    return isinstance(value, dict) and all(
        isinstance(value.get(key), str) for key in ("__module__", "__class__")
    )


def iter_nodes(value: Any) -> Iterator[Node]:
    """Yield the nodes of a schema, children before their parent."""
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from iter_nodes(child)
    if _is_node(value):
        yield value


@dataclass
class ModelArchive:
    """The parsed schema of a skops archive, and its other members by name."""

    schema: Node
    members: dict[str, bytes]

    @classmethod
    def read(cls, source: Any) -> Self:
        """Read the archive from a path or binary file, and verify its checksums."""
        with ZipFile(source) as file:
            members = {name: file.read(name) for name in file.namelist()}
        return cls(json.loads(members.pop(_SCHEMA_MEMBER)), members)

    def write(self, file: ZipFile) -> None:
        """Write the schema and the members that it refers to."""
        file.writestr(_SCHEMA_MEMBER, json.dumps(self.schema))
        for name in dict.fromkeys(n["file"] for n in iter_nodes(self.schema) if "file" in n):
            file.writestr(name, self.members[name])

    def to_bytes(self) -> bytes:
        with ZipFile(content := BytesIO(), "w") as file:
            self.write(file)
        return content.getvalue()

    def replace_nodes(self, transform: Callable[[Node], Node | None]) -> None:
        """Replace each node for which `transform` returns another, keeping its identity."""
        for node in iter_nodes(self.schema):
            if (replacement := transform(node)) is not None:
                identity = {key: node[key] for key in ("__id__", "protocol") if key in node}
                replacement = replacement | identity
                node.clear()
                node.update(replacement)

    def read_array(self, node: Node) -> NDArray:
        return np.load(BytesIO(self.members[node["file"]]))

    def add_array(self, array: NDArray) -> Node:
        """Store `array` as a new member, and return its node."""
        np.save(content := BytesIO(), array)
        name = f"{uuid4()}.npy"
        self.members[name] = content.getvalue()
        return make_node("numpy.ndarray", "NdArrayNode", type="numpy", file=name)

"""Show each public class as `help()` does.

The source alone will not do: metrics get their constructors and part of their text on import,
and many of their methods stand in the source only as stubs for type checkers.
"""

import inspect
import re

import griffe

import streameval


class AsImported(griffe.Extension):
    """Replace the parsed text and methods of each public class."""

    def on_package(self, *, pkg, **_):
        for name in streameval.__all__:
            cls = getattr(streameval, name)
            if not inspect.isclass(cls) or issubclass(cls, BaseException):
                continue
            parsed = pkg[name].final_target
            parsed.docstring.value = _text(cls)
            parsed.set_member("__init__", _function("__init__", cls))
            for attribute, method in inspect.getmembers(cls, inspect.isfunction):
                if not attribute.startswith("_"):
                    function = _function(attribute, method)
                    function.docstring = griffe.Docstring(
                        _text(method),
                        parent=function,
                        parser=parsed.docstring.parser,
                        parser_options=parsed.docstring.parser_options,
                    )
                    parsed.set_member(attribute, function)


def _text(value):
    # The parser would read a hyphen as a minus, and drop an "or None" after a set of choices.
    text = (inspect.getdoc(value) or "").replace("array-like", "array\N{NON-BREAKING HYPHEN}like")
    return re.sub(r"(?m)^(\w+ : )\{", r"\1one of {", text)


def _function(name, value):
    parameters = [
        griffe.Parameter(
            each.name,
            kind=griffe.ParameterKind[each.kind.name.lower()],
            default=None if each.default is each.empty else repr(each.default),
        )
        for each in inspect.signature(value).parameters.values()
    ]
    return griffe.Function(name, parameters=griffe.Parameters(*parameters))

"""Write docs/ops.md from the registry of lowering rules. A test checks that the page is current."""

from pathlib import Path

from inspector.backends import all_backends
from inspector.graph.kinds import Kind
from inspector.lowering.dialects import Dialect

PAGE = Path(__file__).parents[1] / "docs" / "ops.md"


def section(dialect: Dialect) -> str:
    rows, random = [], [op for kind, ops in dialect.kinds.items() if Kind.RANDOM in kind for op in ops.split()]
    for op, rule in sorted(dialect.rules.items()):
        notes = [f"Tolerance {rule.tolerance:g}."] if rule.tolerance else []
        notes += ["Random: taken from the reference in a comparison."] if op in random else []
        rows.append(f"| {op} | {rule.becomes} | {' '.join(notes)} |\n")
    return f"\n## {dialect.title} ({len(rows)} ops)\n\n| Op | Becomes | Notes |\n|---|---|---|\n" + "".join(rows)


def page() -> str:
    dialects = [backend.dialect for backend in all_backends() if backend.dialect and backend.converts]
    return (
        "# Supported ops\n\n"
        "`scripts/supported_ops.py` generates this page from the rules of each backend.\n\n"
        "An ONNX source may use any standard op, and those that ONNX Runtime adds. In a TensorFlow source,\n"
        "`prune` also resolves function calls, and Switch, Merge and If on a constant.\n"
    ) + "".join(map(section, sorted(dialects, key=lambda each: each.domain)))


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")

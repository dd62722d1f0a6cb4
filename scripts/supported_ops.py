"""Write docs/ops.md from the registry of lowering rules. A test checks that the page is current."""

from pathlib import Path

from inspector.lowering import DOMAINS, RULES

PAGE = Path(__file__).parents[1] / "docs" / "ops.md"


def section(domain: str) -> str:
    rows = []
    for op, rule in sorted((op, rule) for (owner, op), rule in RULES.items() if owner == domain):
        notes = [f"Tolerance {rule.tolerance:g}."] if rule.tolerance else []
        notes += ["Random: taken from the reference in a comparison."] if rule.is_random else []
        rows.append(f"| {op} | {rule.becomes} | {' '.join(notes)} |\n")
    return f"\n## {DOMAINS[domain].title} ({len(rows)} ops)\n\n| Op | Becomes | Notes |\n|---|---|---|\n" + "".join(
        rows
    )


def page() -> str:
    return (
        "# Supported ops\n\n"
        "`scripts/supported_ops.py` generates this page from the rules in `inspector/lowering`.\n\n"
        "An ONNX source may use any standard op, and ONNX Runtime's `com.microsoft` ops. In a TensorFlow source,\n"
        "`prune` also resolves function calls, and Switch, Merge and If on a constant.\n"
    ) + "".join(map(section, sorted(DOMAINS)))


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")

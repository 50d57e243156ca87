"""Prints benchmark figures as rows of a Markdown table."""


def heading(title: str) -> None:
    print(f"\n### {title}\n\n| Work | Gracewell | Peer |\n|---|---|---|")


def row(work: str, ours: str, peer: str = "") -> None:
    print(f"| {work} | {ours} | {peer} |", flush=True)


def span(seconds: float) -> str:
    """Returns a duration to three digits."""
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if abs(seconds) >= 0.9995 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e9:.3g} ns"

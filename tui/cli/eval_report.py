"""What `eval` found, for people."""

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from pegboard.core.text import one_line
from pegboard.tui.cli.measuring import show_table, tokens
from pegboard.tui.cli.output import show

if TYPE_CHECKING:
    from pegboard.core.evaluation.audit import Audit
    from pegboard.core.evaluation.figures import Share
    from pegboard.core.evaluation.retrieval import Costs, Group
    from pegboard.core.evaluation.verdicts import Result, Trial

_COLUMNS = {
    "first_hit": "First hit",
    "ndcg@5": "nDCG@5",
    "recall@3": "R@3",
    "recall@5": "R@5",
    "recall@20": "R@20",
    "shortlist": "Shortlist",
    "listed": "With names",
    "tools": "Tools",
    "names": "Names",
    "offered": "Offered",
    "sure": "Sure",
}
_SHARES = {
    "reached": "Needed tools reached",
    "right_tool": "Right tool",
    "right_arguments": "Right tool and arguments",
    "invented": "Invented an optional value",
    "asked": "Asked instead of calling",
    "no_call": "Made no call",
    "not_needed": "Calls not needed",
}
_MOST_NAMED = 20


def show_retrieval(groups: "Mapping[str, Group]", costs: "Costs") -> None:
    keys = [key for key in _COLUMNS if any(key in group.ours for group in groups.values())]

    def cells(scores: Mapping[str, float]) -> list[str]:
        return [
            f"{scores[key]:.{1 if key in ('tools', 'names') else 3}f}" if key in scores else ""
            for key in keys
        ]

    rows = [["", "Cases", *map(_COLUMNS.__getitem__, keys)]]
    for name, group in groups.items():
        rows.append([one_line(name, 40), f"{group.cases:,}", *cells(group.ours)])
        if group.plain:
            rows.append(["  plain", "", *cells(group.plain)])
    show("")
    show_table(rows)
    show(
        f"\nA request: median {costs.median_ms:.0f} ms, 95th percentile {costs.p95_ms:.0f} ms. "
        f"Start: {costs.start_s:.1f} s. Memory: {costs.resident_mb:,.0f} MB."
    )


def show_audit(audit: "Audit") -> None:
    sections = {
        "Mistaken for another tool. Say in the descriptions how they differ, or add examples:": [
            f"{each.tool} for {each.mistaken_for}: {_quoted(each.requests)}" for each in audit.confusions
        ],
        "Taken for small talk. Add examples like these:": [
            f"{tool}: {_quoted(requests)}" for tool, requests in audit.not_offered.items()
        ],
        "Descriptions that say too little:": [f"{tool}: {why}" for tool, why in audit.thin.items()],
        "No examples to test. Add some, or see `pegboard learned write`:": audit.without_examples,
    }
    for heading, lines in sections.items():
        if lines:
            show(f"\n{heading}")
        for line in lines[:_MOST_NAMED]:
            show(f"  {one_line(line, 300)}")
        if len(lines) > _MOST_NAMED:
            show(f"  and {len(lines) - _MOST_NAMED:,} more, which --json lists")
    if not any(sections.values()):
        show("\nEvery example finds its tool.")


def show_misses(trials: "Sequence[Trial]") -> None:
    for trial in (each for each in trials if each.miss):
        case, attempt = trial.case, trial.attempt
        accepted = case.arguments if case.schema_exact else None
        lines = {
            "request": case.query,
            "expected": _call(", ".join(case.tools) or "no call", accepted),
            "given": _call(attempt.tool, attempt.arguments) if attempt.tool else _quoted([attempt.text]),
            "wrong": ", ".join(trial.wrong_arguments),
            "offered": "" if trial.right_tool else ", ".join(attempt.offered[:6]) or "nothing",
            "searched": _quoted(attempt.searches),
        }
        show(one_line(f"{trial.menu}, turn {trial.turn}, {case.id}: {trial.miss}", 200))
        for label, text in lines.items():
            if text:
                show(f"  {label:<8}  {one_line(text, 400)}")
        show("")


def show_results(results: "Sequence[Result]") -> None:
    for result in results:
        shares = [(label, share) for key, label in _SHARES.items() if (share := getattr(result, key))]
        show("")
        show_table(
            [
                (f"{result.menu}, turn {result.turn}", "Cases", "Share", "95% interval"),
                *((f"  {label}", *_share(share)) for label, share in shares),
            ]
        )
        read, written = (
            tokens(n, estimated=result.estimated) for n in (result.tokens_read, result.tokens_written)
        )
        show(f"  A case: {read} tokens read, {written} written, {result.seconds:.1f} s")


def _share(share: "Share") -> tuple[str, str, str]:
    return f"{share.count} of {share.of}", f"{share.share:.2f}", f"{share.low:.2f} to {share.high:.2f}"


def _call(tool: str, arguments: object) -> str:
    return tool if arguments is None else f"{tool} {json.dumps(arguments, ensure_ascii=False)}"


def _quoted(texts: Sequence[str]) -> str:
    return ", ".join(f'"{one_line(text, 100)}"' for text in texts)

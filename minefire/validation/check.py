"""Decides whether a data set is fit to train on."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from minefire.data.findings import Findings
from minefire.data.prepare import PreparedData
from minefire.data.reading.labels import printable
from minefire.validation.drift import accept, measure_drift, profile
from minefire.validation.report import write_report
from minefire.validation.runner import run_suites
from minefire.validation.suites import box_suite, drift_suite, image_suite, split_suite
from minefire.validation.tables import box_column, make_tables

NO_LEAK = "The split has no leak that minefire recognises."


@dataclass(frozen=True)
class Verdict:
    """The result of a data check."""

    problems: list[str]
    splits: dict[str, dict[str, Any]]  # The images, scenes and boxes of each
    findings: Findings
    report: Path

    @property
    def passed(self) -> bool:
        return not self.problems

    @property
    def summary(self) -> str:
        lines = [
            f"{source.name}: {source.usable:,} images, {source.format}" for source in self.findings.sources
        ]
        lines += self.findings.describe()
        for split, counts in self.splits.items():
            boxes = ", ".join(f"{count:,} {name}" for name, count in counts["boxes"].items())
            lines.append(
                f"  {split:<5} {counts['images']:>7,} images {counts['scenes']:>7,} scenes   {boxes}"
            )
        passed = f"Passed: fit to train on, for {' and '.join(self.splits['train']['boxes'])}. {NO_LEAK}"
        lines.append(passed if self.passed else "Failed. Mend this, then check again:")
        return printable("\n".join([*lines, *self.problems, f"Report: {self.report}"]))

    def as_dict(self) -> dict[str, Any]:
        sources = [
            source.model_dump()
            | {key: [fault._asdict() for fault in getattr(source, key)] for key in ("faults", "mended")}
            for source in self.findings.sources
        ]
        return {
            "passed": self.passed,
            "problems": self.problems,
            "splits": self.splits,
            "sources": sources,
            "leaks": [{"image": dict(image), "twin": dict(match)} for image, match in self.findings.leaks],
            "notes": self.findings.notes,
            "report": str(self.report),
        }


def check_data(prepared: PreparedData, report_folder: Path, state: Path | None) -> Verdict:
    """Writes `report.html`. Data that passes becomes the version in `state` that drift is measured from."""
    dataset, findings = prepared.dataset, prepared.findings
    tables = make_tables(dataset)
    current = profile(tables)
    drift = measure_drift(current, state)
    suites = [image_suite(tables), box_suite(tables, dataset.classes), split_suite(tables, dataset.classes)]
    if drift:
        suites.append(drift_suite(drift, findings.settings.max_drift))
    outcomes = run_suites(suites, report_folder / "data-docs")
    # Once a source has a problem, failed expectations mostly follow from it.
    problems = findings.problems or [outcome.advice for outcome in outcomes if not outcome.passed]
    splits = {
        row["split"]: {
            "images": row["images"],
            "scenes": row["scenes"],
            "boxes": {name: row[box_column(name)] for name in dataset.classes},
        }
        for row in tables.splits.to_dict("records")
    }
    report = report_folder / "report.html"
    write_report(report, prepared, tables, outcomes=outcomes, problems=problems, drift=drift, splits=splits)
    if state and not problems:
        accept(current, state)
    return Verdict(problems, splits, findings, report)

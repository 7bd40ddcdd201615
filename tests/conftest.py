import collections
import os


def pytest_terminal_summary(terminalreporter):
    """Adds what was skipped to the list that scripts/test prints at its end."""
    reports = terminalreporter.stats.get("skipped", [])
    reasons = collections.Counter(
        report.longrepr[2].removeprefix("Skipped: ") for report in reports
    )
    with open(os.environ.get("PERFMILL_SKIPPED", os.devnull), "a") as file:
        for reason, count in reasons.items():
            print(f"{reason}: {count} test{'s' * (count > 1)}", file=file)

"""Which of the baseline's cases a pytest session should have run, and did not."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pdeduel.tracking.entries import Entry, Key


@dataclass(frozen=True)
class Coverage:
    """Tests are pytest's node ids, relative to `home`.

    `paths` are the files and folders that ran whole: none in a partial run. `ended` holds the tests that
    finished, with the reason for a skip. `excused` holds tests and files whose absence is explained.
    """

    home: Path
    full: bool
    paths: list[Path] = field(default_factory=list)
    ended: dict[str, str] = field(default_factory=dict)
    excused: set[str] = field(default_factory=set)

    def vanished(self, absent: Mapping[Key, Entry]) -> Iterator[Entry]:
        """Those of the entries, none of which was run, that ought to have been."""
        for entry in absent.values():
            file = entry.test.partition("::")[0]
            if not entry.test or {entry.test, file} & self.excused:
                continue
            covered = any((self.home / file).is_relative_to(path) for path in self.paths)
            if skip := self.ended.get(entry.test) or self.ended.get(file):
                reason = f"pytest skipped its test: {skip}"
            elif entry.test in self.ended or (covered and (self.full or not entry.full)):
                reason = "it is in the baseline, and no test runs it"
            else:
                continue
            yield Entry(*entry.key, "vanished", reason=reason, test=entry.test, full=entry.full)

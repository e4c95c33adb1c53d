"""The files that only report on a run: its tables, its TensorBoard events and its curve. None may stop it."""

import contextlib
import sys
from collections.abc import Iterator

from stable_baselines3.common.logger import Logger, TensorBoardOutputFormat

from ...arena.plots import Curve, plot_curves
from ...support.checks import printable
from ...support.files import csv_text, write_file
from ..settings import Settings
from .folder import EXPLOITABILITIES, Rows, RunFolder


class Reports:
    def __init__(self, folder: RunFolder) -> None:
        self._folder, self._failed = folder, set[str]()
        self.logger = Logger(str(folder.path), [])
        with self.optional("TensorBoard's events"):
            self.logger.output_formats.append(TensorBoardOutputFormat(str(folder.path)))

    def write_events(self, updates: Rows, evaluated_at: int | None) -> None:
        """Some updates, and then all that the logger holds, if an evaluation has just been recorded there."""
        with self.optional("TensorBoard's events"):
            for row in updates:
                figures = {name: value for name, value in row.items() if name != "steps"}
                # Not by the logger's `dump`, which would clear the figures that callbacks read from it.
                for output in self.logger.output_formats if row["steps"] != evaluated_at else ():
                    output.write(figures, dict.fromkeys(figures, ()), int(row["steps"]))
            if evaluated_at is not None:
                self.logger.dump(evaluated_at)

    def write_tables(self, evaluations: Rows, updates: Rows) -> None:
        for path, rows in ((self._folder.metrics, evaluations), (self._folder.updates, updates)):
            if rows:
                with self.optional(path.name):
                    write_file(path, csv_text(rows))

    def draw_curve(self, rows: Rows, settings: Settings) -> None:
        rules = settings.first_rules()
        columns = ("steps", "eval/win_rate", "eval/ci95_low", "eval/ci95_high")
        curve = Curve(*([row[column] for row in rows] for column in columns))
        label = f"{settings.eval_games:,} games a point, with the 95% interval"
        title = f"Learning curve, {rules.players} players"
        exact = {
            way: Curve(*([row[column] for row in measured] for column in ("steps", *[f"eval/{name}"] * 3)))
            for name, way in EXPLOITABILITIES.items()
            if (measured := [row for row in rows if f"eval/{name}" in row])
        }
        with self.optional(self._folder.curve.name):
            plot_curves({label: curve}, [1 / rules.players], title, self._folder.curve, exact, settings.eval_opponent)

    def close(self) -> None:
        with self.optional("TensorBoard's events"):
            self.logger.close()

    @contextlib.contextmanager
    def optional(self, what: str) -> Iterator[None]:
        """If this cannot be written, say so once and go on."""
        try:
            yield
        except OSError as error:
            if what not in self._failed:
                self._failed.add(what)
                print(printable(f"Training goes on, with {what} out of date. {error.strerror}"), file=sys.stderr)

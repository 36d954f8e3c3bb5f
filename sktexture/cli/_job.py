"""The resumable part of ``sktexture predict``, which writes maps for each image and then tables."""

import json
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from .._version import __version__
from ..exceptions import OutputExistsError
from ..io import ImageFile, write_table
from ._console import Console
from ._files import Input, plan_outputs, prepare_outputs
from ._manifest import Manifest, hash_files


class PredictionJob:
    """The checked output paths of one run, and the outputs that --resume lets it reuse.

    `get_suffixes` is as in `plan_outputs`. `table_names` are file names in the output directory.
    """

    def __init__(
        self,
        inputs: list[Input],
        get_suffixes: Callable[[Path], dict[str, str]],
        table_names: list[str],
        options: Namespace,
        console: Console,
    ):
        self.plan = plan_outputs(inputs, options.output, get_suffixes, console)
        self.table_paths = [options.output / name for name in table_names]
        self._options, self._manifest = options, Manifest(options.output)
        self._settings = json.dumps(
            [__version__, hash_files([options.model]), options.page, options.class_names]
        )
        outputs = [path for paths in self.plan.values() for path in paths.values()]
        outputs += self.table_paths
        self._resumed_records = {
            path: record
            for path in (outputs if options.resume else ())
            if (record := self._manifest.get_record(path)) and record.settings == self._settings
        }
        try:
            prepare_outputs(outputs, options, inputs, [self._manifest.path, *self._resumed_records])
        except OutputExistsError as error:
            if options.overwrite or not self._manifest.path.exists():
                raise
            hint = (
                "--resume keeps only unmodified outputs of the same model and options."
                if options.resume
                else "To continue an earlier run, pass --resume."
            )
            raise OutputExistsError(t"{error} {hint}") from error

    def write_maps(self, image: ImageFile, path: Path, write: Callable[..., Any]) -> Any:
        """Return ``write(**plan[path], overwrite=...)``, or its recorded result if up to date."""
        outputs, input_hash = self.plan[path].values(), hash_files(image.files)
        records = {
            output: record
            for output in outputs
            if (record := self._resumed_records.get(output)) and record.input_hash == input_hash
        }
        if len(records) == len(outputs) and all(record.results for record in records.values()):
            return next(iter(records.values())).results[0]
        for output in outputs:
            if output not in records and output.exists() and not self._options.overwrite:
                raise OutputExistsError(
                    f"'{output}' exists, but was not computed from the current '{path}'. Pass "
                    "--overwrite too, to replace it."
                )
        with self._manifest.record_outputs(outputs, self._settings, input_hash) as results:
            overwrite = self._options.overwrite or bool(records)
            results.append(write(**self.plan[path], overwrite=overwrite))
        return results[0]

    def write_tables(self, *tables: pd.DataFrame) -> None:
        with self._manifest.record_outputs(self.table_paths, self._settings):
            for path, table in zip(self.table_paths, tables, strict=True):
                overwrite = self._options.overwrite or path in self._resumed_records
                write_table(path, table, overwrite=overwrite)

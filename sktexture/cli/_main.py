"""The entry point, which runs one command and returns its exit status."""

import warnings
from collections.abc import Sequence
from importlib import import_module

from ..exceptions import InputWarning
from ._console import Console
from ._parser import MAX_DEFAULT_JOBS, make_parser

_INTERRUPTED_STATUS = 130
# These are imported first, so that a missing extra is reported before any slow work.
_REQUIRED_MODULES = {
    "train": ["skops.io"],
    "predict": ["skops.io", "pandas"],
    "evaluate": ["skops.io", "pandas"],
    "features": ["pandas"],
}


def _import_extras(names: list[str]) -> None:
    try:
        for name in names:
            import_module(name)
    except ImportError as error:
        raise ImportError(
            f"This command requires {error.name}. In a clone of sktexture, run: pip install '.[cli]'"
        ) from error


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line. Return 0 on success, and 1 if any file or step failed."""
    options = make_parser().parse_args(arguments)
    console = Console(options)
    try:
        _import_extras(_REQUIRED_MODULES[options.command])
        from joblib import cpu_count, parallel_config

        n_jobs = options.jobs or min(cpu_count(), MAX_DEFAULT_JOBS)
        with warnings.catch_warnings(), parallel_config(n_jobs=n_jobs):
            # Python would merge equal messages about different files. The console deduplicates.
            warnings.simplefilter("always", InputWarning, append=True)
            warnings.showwarning = lambda message, *_, **__: console.log_warning(message)
            import_module(f"._{options.command}", __package__).run_command(options, console)
    except KeyboardInterrupt:
        hint = " To continue, repeat the command with --resume." if "resume" in options else ""
        console.log_info(f"Interrupted.{hint}")
        return _INTERRUPTED_STATUS
    except Exception as error:
        console.log_error(error)
        return 1
    if console.error_count:
        console.log_info(f"Finished, with {console.error_count} error(s) above.")
    return min(console.error_count, 1)

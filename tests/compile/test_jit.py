import os
import subprocess
import sys

KERNEL = """
from sktexture._compile import compile_kernel
from helper import value

@compile_kernel
def compiled():
    return value()

print(compiled(), bool(compiled.stats.cache_hits))
"""
HELPER = (
    "from sktexture._compile import compile_inline\n@compile_inline\ndef value():\n    return {}\n"
)


def run_script(directory, **variables):
    command, env = [sys.executable, "-B", "main.py"], {**os.environ, **variables}
    result = subprocess.run(command, cwd=directory, env=env, capture_output=True, text=True)
    return (result.stdout + result.stderr).strip()


def test_a_kernel_is_recompiled_after_a_change_in_another_file(tmp_path):
    (tmp_path / "main.py").write_text(KERNEL)
    (tmp_path / "helper.py").write_text(HELPER.format(1))
    assert [run_script(tmp_path), run_script(tmp_path)] == ["1 False", "1 True"]
    (tmp_path / "helper.py").write_text(HELPER.format(2))
    assert run_script(tmp_path) == "2 False"
    assert run_script(tmp_path, NUMBA_DISABLE_JIT="1").endswith("Unset NUMBA_DISABLE_JIT.")

import re
import runpy
import shutil
from pathlib import Path

from ui.welcome import sample_path

ROOT = Path(__file__).parents[1]


def test_the_page_of_supported_ops_is_current():
    script = runpy.run_path(str(ROOT / "scripts" / "supported_ops.py"))
    assert script["PAGE"].read_text("utf-8") == script["page"]()


def test_the_python_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copy(sample_path("mobile_net.pb"), tmp_path)
    exec(re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text("utf-8"), re.S)[0])
    assert "Match: " in capsys.readouterr().out

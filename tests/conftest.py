import os

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
os.environ.update(ORT_DISABLE_TELEMETRY="1", TF_CPP_MIN_LOG_LEVEL="3", TF_ENABLE_ONEDNN_OPTS="0")

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("oracle", "onnx_models", "tf_models")

from onnx_models import Net  # noqa: E402

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("EXAMPLES", 40)),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def net(tmp_path):
    return Net(tmp_path)


@pytest.fixture
def cli(capsys):
    """Runs the command line, and returns its exit code and all that it printed."""
    from inspector.cli import main

    def run(*arguments):
        code = main([str(each) for each in arguments])
        return code, "".join(capsys.readouterr())

    return run

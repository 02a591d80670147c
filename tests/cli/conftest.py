import pytest
from toy_inference import make_bundle

from vessel_monai.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Run a command line in an empty folder that holds toy bundles. Returns the exit status and the lines printed."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        words = line.split()
        if words[0] in ("segment", "measure") and "--bundle" not in words:
            bundle = tmp_path / f"{words[1]}_bundle"
            words += ["--bundle", str(bundle if bundle.exists() else make_bundle(bundle, words[1]))]
        try:
            status = main(words)
        except SystemExit as stop:
            status = stop.code
        printed = capfd.readouterr()
        lines = (printed.out + printed.err).splitlines()
        return status, [line for line in lines if line.strip() and "%|" not in line]

    return run

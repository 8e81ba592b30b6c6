import subprocess
import sys
from pathlib import Path


def test_the_script_that_warms_the_image_runs():
    script = Path(__file__).parent.parent / "docker" / "warm.py"
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

import sys
from pathlib import Path

# The audit's candidates are shared with sweep.py, which runs outside pytest.
sys.path.insert(0, str(Path(__file__).parent))

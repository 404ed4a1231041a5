import os

from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits

os.environ.setdefault("MPLBACKEND", "Agg")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.register_profile("deep", settings.get_profile("seeded"), max_examples=2000)
settings.load_profile("seeded")

# The matrices here are small, and BLAS threads only get in the way of parallel test workers.
threadpool_limits(1)

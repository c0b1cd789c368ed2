"""numpy, which speeds up a few array primitives once an audit is large enough to repay its import.

Each primitive gives the same result without it.
"""

import os
from typing import Any

ARCHITECTURES = ("x86_64", "aarch64")  # those that have a wheel, as in pyproject.toml
_THREAD_VARIABLES = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS")

numpy: Any = None  # the module, after `load_numpy`


def load_numpy() -> bool:
    """Import numpy without BLAS threads, which would keep workers from forking."""
    global numpy
    if numpy is None and os.uname().machine in ARCHITECTURES:
        saved = {name: os.environ[name] for name in _THREAD_VARIABLES if name in os.environ}
        os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))
        try:
            import numpy
        except ImportError, RuntimeError:  # the latter on a processor below numpy's baseline
            return False
        finally:
            for name in _THREAD_VARIABLES:
                del os.environ[name]
            os.environ.update(saved)
    return numpy is not None

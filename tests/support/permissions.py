"""Making file permissions apply to root."""

import os

# A command prefix.
WITHOUT_DAC_OVERRIDE = (
    ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
)

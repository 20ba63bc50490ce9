"""Keep the temporaries of one step in the heap for the next.

glibc gives freed memory back to the system once there is more than twice the largest block that it
has freed so far, and each page then faults again when it is reused. On a few thousand rows that
takes a quarter of a fit's time. Any program that has freed one large array is past this stage.
"""

import numpy as np

_BYTES = 24 * 2**20  # up to twice as much is then kept; glibc takes no notice of more than 32 MiB


def keep_freed_memory() -> None:
    """Free one large block. It is never touched, so it takes no time and no memory."""
    np.empty(_BYTES, np.uint8)

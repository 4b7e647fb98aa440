"""Keeps slow work off the event loop, so that one call never stalls the others.

`offload` is for a short step that any call may take. A `Job` is for work whose cost the caller chooses.
"""

from agentshelf.offload.jobs import Job, PostponedError, upkeep
from agentshelf.offload.shares import stop_jobs
from agentshelf.offload.threads import offload

__all__ = ["Job", "PostponedError", "offload", "stop_jobs", "upkeep"]

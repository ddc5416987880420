"""Say why a job that the run folder has seen must be computed again."""

import logging
from collections import defaultdict
from typing import Any

from labpoison_core.run.folder import RunFolder
from labpoison_core.run.jobs import Job

log = logging.getLogger("labpoison")

NAMED = 3  # Changed parts of the code, at most.


def log_reasons(jobs: list[Job], folder: RunFolder) -> None:
    """Log a line for each method and dataset whose earlier results cannot be used."""
    stored = defaultdict(list)
    for key in folder.job_keys():
        stored[key.rpartition("-")[0]].append(key)
    alike = defaultdict(list)
    for job in jobs:
        if job.stem in stored:
            names = " and ".join(method.label for method in job.methods) or job.function.__name__
            alike[names, job.dataset.name].append(job)
    for (names, dataset), (first, *others) in alike.items():
        earlier = (folder.load_about(key) for key in stored[first.stem])
        if about := next((x for x in earlier if x and x["arguments"]["dataset"] == dataset), None):
            count = f"{len(others) + 1} jobs" if others else "1 job"
            reason = _reason(first, about)
            log.info("Computing %s of %s on %s again: %s.", count, names, dataset, reason)
    if any("-" not in stem for stem in stored) and jobs and not alike:
        log.info("This folder's jobs from an earlier version of labpoison are not reused.")


def _reason(job: Job, about: dict[str, Any]) -> str:
    before, now = about["code"], job.version.parts
    changed = [name for name in now if before.get(name, now[name]) != now[name]]
    changed = changed or sorted(before.keys() ^ now.keys())
    reasons = [
        f"{name.removeprefix('library ')} changed from {before.get(name)} to {now.get(name)}"
        if name.startswith("library ")
        else f"{name} changed"
        for name in changed[:NAMED]
    ]
    if len(changed) > NAMED:
        reasons.append(f"and {len(changed) - NAMED} more")
    if about["data_hash"] != job.dataset.fingerprint:
        reasons.append("the data changed")
    if not reasons and about["needs"] != {name: need.key for name, need in job.needs.items()}:
        reasons.append("the poison or the preparation that it needs changed")
    return ", ".join(reasons) or ("it failed before" if about["error"] else "a setting changed")

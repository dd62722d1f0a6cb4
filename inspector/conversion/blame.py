"""Find the step, and the site in it, that broke a conversion."""

import bisect

from inspector.conversion.history import run_step
from inspector.conversion.steps import Step
from inspector.conversion.work import Work
from inspector.passes.base import Site
from inspector.progress import Progress


def find_breaking_step(work: Work, progress: Progress) -> tuple[Step, Site | None] | None:
    """Bisects the steps, then the sites of the first broken one. A fault that has been made stays in later steps."""

    def is_broken(step: Step) -> bool:
        return work.check(step, progress).verdict == "mismatch"

    changing = [step for step in work.steps[1:] if step.previous and step.model is not step.previous.model]
    if not changing or not is_broken(changing[-1]):
        return None
    step = changing[bisect.bisect_left(changing, True, hi=len(changing) - 1, key=is_broken)]
    sites = [site for site in step.sites if site.id not in step.declined]

    def breaks_up_to(index: int) -> bool:
        assert step.previous is not None and step.action is not None
        declined = step.declined | {site.id for site in sites[index + 1 :]}
        return is_broken(run_step(step.previous, step.action, declined, progress))

    return step, sites[bisect.bisect_left(range(len(sites) - 1), True, key=breaks_up_to)] if sites else None

"""Find the step, and the site in it, that broke a conversion."""

import bisect
from collections.abc import Callable, Collection

from inspector.conversion.steps import Step
from inspector.passes.base import Site


def find_breaking_step(
    steps: list[Step], is_broken: Callable[[Step], bool], redo_without: Callable[[Step, Collection[str]], Step]
) -> tuple[Step, Site | None] | None:
    """Bisects the steps, then the sites of the first broken one. A fault that has been made stays in later steps."""
    changing = [step for step in steps[1:] if step.previous and step.model is not step.previous.model]
    if not changing or not is_broken(changing[-1]):
        return None
    step = changing[bisect.bisect_left(changing, True, hi=len(changing) - 1, key=is_broken)]
    sites = [site for site in step.sites if site.id not in step.declined]

    def breaks_up_to(index: int) -> bool:
        return is_broken(redo_without(step, step.declined | {site.id for site in sites[index + 1 :]}))

    return step, sites[bisect.bisect_left(range(len(sites) - 1), True, key=breaks_up_to)] if sites else None

"""Building again the process in which a fact was observed."""

from linkaudit.errors import LinkauditError
from linkaudit.fixes.model import Model, Occurrence
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.scenarios.builder import build_scenario, refine_scenario


def find_process(model: Model, occurrence: Occurrence) -> Process | None:
    """The load step of the target's scenario in which the fact's objects are."""
    context, paths = model.context, occurrence.fact.objects
    try:
        target = context.files.open_object(occurrence.target.path)
        scenario = build_scenario(context, target, model.units[occurrence.target.unit])
        if scenario.is_provisional and len(paths) > 1:
            scenario = refine_scenario(context, scenario)
    except LinkauditError:
        return None
    steps = [step for step in scenario.processes if not paths or _find_object(step, paths[0])]
    return next(
        (step for step in steps if all(_find_object(step, p) for p in paths)), None
    ) or next(iter(steps), None)


def _find_object(process: Process, real_path: str) -> Object | None:
    return next((item for item in process.load_records if item.real_path == real_path), None)

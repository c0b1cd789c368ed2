import json
import random
import sys
from itertools import count, islice

import pytest

from tests.support.build import run_command

# In a process of its own, since one with threads does not fork.
SCRIPT = """import json, os, sys
from linkaudit.parallel import map_parallel
results = map_parallel(lambda task: (task, os.getpid()), *json.loads(sys.argv[1]))
print(json.dumps(sorted(results)))"""


@pytest.mark.parametrize("jobs", [1, 2, 3, 5])
@pytest.mark.parametrize("max_size", [0, 20])
def test_tasks_are_whole_adjacent_batches_and_cover_each_item_once(jobs, max_size):
    generator, numbers = random.Random(jobs), count()
    batches = [list(islice(numbers, generator.choice([1, 3, 30]))) for _ in range(100)]
    arguments = json.dumps([batches, jobs, max_size])
    results = json.loads(run_command(sys.executable, "-c", SCRIPT, arguments).stdout)
    assert [item for task, _ in results for item in task] == list(range(next(numbers)))
    assert len({pid for _, (_, pid) in results}) == jobs
    for task, (received, _) in results:
        assert task == received
        assert task[0] in [batch[0] for batch in batches]
        assert task in batches or len(task) <= max_size
    assert (len(results) < len(batches)) == bool(max_size)

from linkaudit.engine.batches import create_batches
from linkaudit.inventory.targets import Target


def list_batch_sizes(*counts_by_directory):
    targets = [
        Target(f"{directory}/{index}.so", None, False)
        for directory, count in counts_by_directory
        for index in range(count)
    ]
    batches = create_batches(targets)
    assert [target for batch in batches for target in batch] == targets
    return list(map(len, batches))


def test_a_batch_ends_between_python_packages():
    site_directory = "/env/lib/site-packages"
    counts = (f"{site_directory}/large", 200), (f"{site_directory}/large_extras", 10)
    assert list_batch_sizes(("/env/bin", 100), *counts) == [*[8] * 12, 204, 10]


def test_a_very_large_package_is_split():
    assert list_batch_sizes(("/env/lib/site-packages/large", 1100)) == [1024, 76]

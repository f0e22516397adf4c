from tests.support.examples import copy_example
from tests.support.waiting import wait_until


def install(cluster, name):
    cluster.apply(copy_example(cluster, name))


def outputs(cluster, task, status="completed"):
    return [cluster.client.output(run.id).decode() for run in cluster.client.runs(task=task, status=status)][::-1]


def test_the_folder_drop_example_imports_a_whole_file(module_cluster):
    install(module_cluster, "folder-drop")
    name = f"sales-{module_cluster.run('drop-sample').id}.csv"
    assert wait_until(lambda: outputs(module_cluster, "import-files")) == [f"{name}: 3 rows, total 10.50\n"]
    assert (module_cluster.work / "done" / name).exists()


def test_the_incremental_load_example_makes_up_for_a_failed_load(module_cluster):
    (module_cluster.work / "outage").touch()
    install(module_cluster, "incremental-load")
    wait_until(lambda: outputs(module_cluster, "load", "failed"))
    (module_cluster.work / "outage").unlink()
    module_cluster.run("take-orders")
    first, *_ = wait_until(lambda: outputs(module_cluster, "load"))
    count = int(first.split()[1])
    assert count > 3 and first == f"loaded {count} orders, 1 to {count}\n"

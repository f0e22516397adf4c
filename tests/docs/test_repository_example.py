"""The example repository, deployed as its page says."""

import json
import shutil

from tests.support.examples import EXAMPLES

PRODUCTION = ("--project", "production", "--vars", "production.yaml")


def test_it_deploys_twice_and_a_bad_change_is_seen_traced_and_rolled_back(empty_cluster, tmp_path):
    cluster, repo = empty_cluster, shutil.copytree(EXAMPLES / "repository", tmp_path / "checkout")
    cluster.add_server()
    client = cluster.client

    def apply(*options, **more):
        return cluster.cli("apply", "tasks.yaml", "--prune", *options, cwd=repo, **more)

    def output(task, **params):
        return client.output(cluster.run(task, params=params).id).decode()

    apply("--label", "v1", check=True)
    apply("--label", "v1", *PRODUCTION, check=True)
    (cluster.work / "db-password").write_text("s3cret-value\n")
    cluster.add_agent(queues=["staging", "production"])
    assert output("staging/report") == "db-staging: eu sold 200 in 7 days\n"
    assert output("production/report", REGION="us") == "db-production: us sold 50 in 7 days\n"
    checked = output("production/check-database")
    assert checked.startswith("checking db-production with the password ") and "s3cret" not in checked

    query = repo / "sql/total.sql"
    query.write_text(query.read_text().replace("amount", "amont"))
    client.set_user("ci", roles={"production": "viewer"})
    review = apply(*PRODUCTION, "--dry-run", "--exit-code", env={"ONCUE_TOKEN": client.create_token(user="ci").text})
    assert (review.returncode, review.stderr) == (1, "")
    assert "ship.sql/total.sql: " in review.stdout
    apply("--label", "v2", *PRODUCTION, check=True)
    failed = cluster.run("production/report")
    assert (failed.status, failed.revision) == ("failed", 2)
    newest, _ = json.loads(cluster.cli("task", "history", "production/report", "--json", check=True).stdout)
    assert (newest["label"], [each["key"] for each in newest["differences"]]) == ("v2", ["ship.sql/total.sql"])

    earlier = cluster.cli("export", "--task", "production/report", "--revision", "1", check=True).stdout
    assert "--prune" not in cluster.cli("apply", "-", input=earlier, check=True).stdout
    assert output("production/report") == "db-production: eu sold 200 in 7 days\n"
    assert len(client.revisions("staging/report")) == 1

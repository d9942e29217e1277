"""Mistakes that end in a message before any cluster is reached."""

import socket

import pytest
import yaml

from tests.support.cluster import cli, merged

SPEC = {
    "name": "shop",
    "target": {"kubernetes": {"context": "lab", "images": {"toolkit": "toolkit"}}},
    "backup": "none",
}
EXTERNAL = {"external": {"host": "db", "password": {"secret": "db"}}}


@pytest.fixture
def run(tmp_path):
    """With a kubeconfig whose only cluster is a port that we hold and never listen on."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        kubeconfig = {
            "current-context": "lab",
            "clusters": [{"name": "lab", "cluster": {"server": f"https://127.0.0.1:{closed.getsockname()[1]}"}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab"}}],
        }
        (tmp_path / "kubeconfig").write_text(yaml.safe_dump(kubeconfig))

        def run_with(settings, *arguments, expect, **changes):
            spec = merged(SPEC, {"target": {"kubernetes": settings}, **changes})
            (tmp_path / "cluster.yaml").write_text(yaml.safe_dump(spec))
            return cli(*arguments, cwd=tmp_path, env={"KUBECONFIG": str(tmp_path / "kubeconfig")}, expect=expect).stderr

        yield run_with


def test_an_unknown_context_is_refused(run):
    assert "target.kubernetes.context" in run({"context": "typo"}, "plan", expect=2)


def test_a_cluster_that_does_not_answer_is_named(run):
    assert "Kubernetes does not answer at https://127.0.0.1" in run({}, "plan", expect=1)


def test_connect_names_a_program_that_is_not_installed(run):
    assert "no program not-installed" in run({}, "connect", "--", "not-installed", expect=2)


@pytest.mark.parametrize(
    ("settings", "changes", "named"),
    [
        ({"images": None}, {}, "task image"),
        ({"postgres": {"instances": 2}}, {}, "cloudnativepg"),
        ({"postgres": {"storage": "1Ti"}}, {"database": EXTERNAL}, "unused with database.external"),
        ({"tls": {"source": "secrets"}}, {}, "internodeSecret"),
    ],
)
def test_render_refuses_what_the_chart_would(run, settings, changes, named):
    assert named in run(settings, "render", "--out", "out", expect=2, **changes)

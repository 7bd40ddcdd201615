import pytest

pytest.register_assert_rewrite("support")

from support import builds, collecting, tools  # noqa: E402 (it must come after the line above)


@pytest.fixture(autouse=True)
def empty_build_id_cache():
    """What one test records must not name the samples of the next."""
    tools.use_empty_cache()


@pytest.fixture(scope="session")
def worker_program(tmp_path_factory):
    return collecting.build_c(tmp_path_factory.mktemp("worker"), "worker")


@pytest.fixture
def worker(worker_program):
    """A running program that does known work when it is asked to."""
    with collecting.Target(worker_program) as target:
        yield target


@pytest.fixture(scope="session")
def versions(tmp_path_factory):
    return builds.build_versions(tmp_path_factory.mktemp("versions"))

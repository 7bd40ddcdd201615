import pytest

pytest.register_assert_rewrite("support")

from support import collecting  # noqa: E402 (it must come after the line above)


@pytest.fixture(scope="session")
def worker_program(tmp_path_factory):
    return collecting.build_c(tmp_path_factory.mktemp("worker"), "worker")


@pytest.fixture
def worker(worker_program):
    """A running program that does known work when it is asked to."""
    with collecting.Target(worker_program) as target:
        yield target

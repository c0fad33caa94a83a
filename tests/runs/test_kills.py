import pytest

from tests.rigs.kills import kill_and_resume


@pytest.mark.parametrize(("kind", "seed"), [("run", 4), ("run", 1), ("flow", 2), ("delegate", 3)])
def test_a_killed_run_resumes_to_the_same_answer_and_repeats_nothing(tmp_path, kind, seed):
    _, faults = kill_and_resume(tmp_path / "trial", kind, seed)
    assert faults == []

import pytest

from benchmarks.tasks.catalog import KEPT_ASIDE, OPEN
from benchmarks.tasks.checks import Task, csv_file, names, number


def test_the_halves_are_equal_and_share_no_task():
    assert len(OPEN) == len(KEPT_ASIDE) >= 20
    assert len({task.name for task in OPEN + KEPT_ASIDE}) == 2 * len(OPEN)


def test_no_task_is_solved_by_doing_nothing_or_repeating_it(tmp_path):
    for task in OPEN + KEPT_ASIDE:
        (folder := tmp_path / task.name).mkdir()
        task.write_inputs(folder)
        assert not any(task.is_solved(text, folder) for text in ("", task.prompt)), task.name


@pytest.mark.parametrize(
    ("check", "right", "wrong"),
    [
        (number(1234.5), "In 2024 it was 1,234.50.", "1, 1234.5, 7"),
        (number(12), "12", "-12"),
        (names("Ivo", ["Ivo", "Jun"]), "It is ivo.", "Ivo 3\nJun 2"),
    ],
)
def test_an_answer_must_single_out_the_right_value(check, right, wrong, tmp_path):
    task = Task("example", "What was it in 2024?", check)
    assert task.is_solved(right, tmp_path)
    assert not task.is_solved(wrong, tmp_path)


def test_a_table_with_an_extra_column_is_wrong(tmp_path):
    task = Task("example", "", csv_file("out.csv", [["a"], [1]]))
    (tmp_path / "out.csv").write_text("a\r\n1.0\r\n")
    assert task.is_solved("", tmp_path)
    (tmp_path / "out.csv").write_text(",a\n0,1\n")
    assert not task.is_solved("", tmp_path)

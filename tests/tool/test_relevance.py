import pytest

from app.tool.relevance import best_pages, scores


@pytest.mark.parametrize(
    ("question", "text"),
    [
        ("list issues", "listIssue"),
        ("archiving", "archive_file"),
        ("长江的长度", "长江全长六千公里"),
        ("Größe", "die Größen"),
        ("Москва", "в Москве"),
    ],
)
def test_a_word_is_found_in_another_form(question, text):
    found, other = scores([text, "nothing of the kind"], question)
    assert found > 0 == other


def test_a_long_number_is_matched_whole():
    assert best_pages(["order 1234567", "order 1234568", "order"], "order 1234568") == [2]


def test_no_page_stands_out_for_words_that_all_or_none_have():
    assert best_pages(["the cat", "the dog", "the hen"], "the fox") == []
    assert best_pages(["the cat", "the dog"], "") == []

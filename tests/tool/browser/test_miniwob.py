import pytest

from benchmarks import miniwob_policies
from benchmarks.browser_miniwob import play


@pytest.mark.parametrize(
    "task", ["click-link", "click-menu", "drag-box", "login-user", "use-autocomplete", "read-table"]
)
async def test_a_policy_that_sees_only_the_tools_text_wins(browser, site, task):
    assert await play(browser, site, task, seed=1) is None


async def test_the_page_gives_no_reward_for_a_wrong_answer(browser, site, monkeypatch):
    monkeypatch.setitem(miniwob_policies.POLICIES, "enter-text", lambda player: player.answer("no"))
    assert await play(browser, site, "enter-text", seed=1) == "The page gave no full reward."

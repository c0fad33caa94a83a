import genai_prices
import pytest
import tiktoken

from app.exceptions import TokenLimitExceeded
from app.llm import LLM
from app.llm.tokens import TokenCounter, estimate
from app.schema import Message
from tests.rigs.model_server import Raw, Turn
from tests.rigs.models import PNG, TASK, served

USED = [Turn("ok", usage=(10_000, 100, 8000))]


@pytest.mark.parametrize(
    ("protocol", "model"),
    [("chat", "gpt-4o"), ("responses", "gpt-6.2-sol"), ("anthropic", "claude-opus-5-6")],
)
async def test_cost_follows_the_price_list_and_counts_the_cache(protocol, model):
    async with served(USED, protocol, model=model) as (llm, _):
        usage = (await llm.ask_tool(TASK)).usage
    expected = genai_prices.Usage(input_tokens=10_000, output_tokens=100, cache_read_tokens=8000)
    assert (usage.input_tokens, usage.cached_tokens) == (10_000, 8000)
    assert usage.cost == pytest.approx(float(genai_prices.calc_price(expected, model).total_price))


@pytest.mark.parametrize(
    ("settings", "cost"),
    [
        ({}, None),
        ({"model": "gemini-unheard-of"}, None),
        ({"provider": "vllm"}, 0),
        ({"input_price": 1, "cached_price": 0.5, "output_price": 10}, pytest.approx(0.007)),
    ],
)
async def test_a_price_is_unknown_unless_it_is_known(settings, cost):
    async with served(USED, **settings) as (llm, _):
        assert (await llm.ask_tool(TASK)).usage.cost == cost


async def test_max_input_tokens_is_a_budget_over_all_requests():
    async with served(lambda _: Turn("ok", usage=(50, 1)), max_input_tokens=105) as (llm, server):
        with pytest.raises(TokenLimitExceeded, match="100 of 105"):
            for _ in range(5):
                await llm.ask(TASK)
    assert (len(server.requests), llm.total_input_tokens, llm.max_input_tokens) == (2, 100, 105)


async def test_usage_is_estimated_when_the_server_reports_none():
    async with served([Raw({"choices": [{"message": {"content": "word " * 100}}]})]) as (llm, _):
        usage = (await llm.ask_tool(TASK)).usage
    assert usage.input_tokens > 3 and 100 <= usage.output_tokens < 200


def test_cjk_text_counts_a_token_or_more_for_each_character():
    assert all(1000 <= estimate(character * 1000) <= 1500 for character in "字あ한")
    assert 250 <= estimate("word " * 200) <= 300


def test_an_image_counts_by_itself_and_not_by_its_bytes():
    assert TokenCounter().count_message_tokens([Message.user_message("", PNG * 9999)]) < 2000


def test_tiktoken_takes_over_once_it_has_loaded(monkeypatch):
    ranks = {bytes([byte]): byte for byte in range(256)}
    bytewise = tiktoken.Encoding("bytes", pat_str=".", mergeable_ranks=ranks, special_tokens={})
    counter = TokenCounter()
    counter.become_exact("a model that it does not know").join()
    assert counter.count_text("abcdefg") == 2
    monkeypatch.setattr(tiktoken, "encoding_for_model", lambda _: bytewise)  # no download
    counter.become_exact("gpt-4o").join()
    assert counter.count_text("abcdefg") == 7


def test_format_messages_gives_chat_completions_dicts():
    picture = [Message.user_message("Look.", PNG)]
    assert LLM.format_messages(picture) == [{"role": "user", "content": "Look."}]
    image = LLM.format_messages(picture, supports_images=True)[0]["content"][1]
    assert image["image_url"]["url"] == f"data:image/png;base64,{PNG}"

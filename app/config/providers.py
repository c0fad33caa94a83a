"""What differs from one model provider to the next."""

from typing import NamedTuple


class Provider(NamedTuple):
    base_url: str = ""
    key_variables: tuple[str, ...] = ()
    default_model: str = ""
    """Used when the key variable is all that is set."""
    models: str = "(?!)"
    """A pattern for the model names that need no `provider/` in front."""
    protocol: str = "chat"
    quirks: str = ""
    """Known in advance, to save a refused request. `app.llm.quirks` lists them."""
    price_list: str = ""
    """Its name in genai-prices."""
    url_variable: str = ""
    other_origins: tuple[str, ...] = ()
    is_local: bool = False


PROVIDERS = {
    "openai": Provider(
        "https://api.openai.com/v1",
        ("OPENAI_API_KEY",),
        "gpt-6.2-sol",
        models=r"gpt-\d|o\d|chatgpt",
        protocol="responses",
        price_list="openai",
        url_variable="OPENAI_BASE_URL",
    ),
    "anthropic": Provider(
        "https://api.anthropic.com",
        ("ANTHROPIC_API_KEY",),
        "claude-opus-5-6",
        models="claude-",
        protocol="anthropic",
        price_list="anthropic",
        url_variable="ANTHROPIC_BASE_URL",
    ),
    "gemini": Provider(
        "https://generativelanguage.googleapis.com/v1beta/openai",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        "gemini-3.8-flash",
        models="gemini-",
        quirks="needs_signature plain_schemas",
        price_list="google",
    ),
    "deepseek": Provider(
        "https://api.deepseek.com",
        ("DEEPSEEK_API_KEY",),
        "deepseek-flash",
        models="deepseek-(chat|reasoner|flash|v[4-9])",
        quirks="needs_reasoning no_tool_choice",
        price_list="deepseek",
    ),
    "qwen": Provider(
        "https://dashscope.aliyuncs.com/compatible-mode/v1",
        ("DASHSCOPE_API_KEY",),
        "qwen3.8-max",
        models=r"qwen[\d.]*-(max|plus|turbo|flash)",
        quirks="no_tool_choice",
        other_origins=("https://dashscope-intl.aliyuncs.com",),
    ),
    "kimi": Provider(
        "https://api.moonshot.ai/v1",
        ("MOONSHOT_API_KEY",),
        "kimi-k3",
        models="kimi-",
        quirks="needs_reasoning no_tool_choice no_temperature",
        price_list="moonshotai",
        other_origins=("https://api.moonshot.cn",),
    ),
    "glm": Provider(
        "https://api.z.ai/api/paas/v4",
        ("ZAI_API_KEY", "ZHIPUAI_API_KEY"),
        "glm-5.3",
        models="glm-",
        quirks="plain_schemas no_tool_choice",
        price_list="zai",
        other_origins=("https://open.bigmodel.cn",),
    ),
    "openrouter": Provider(
        "https://openrouter.ai/api/v1",
        ("OPENROUTER_API_KEY",),
        "openrouter/auto",
        price_list="openrouter",
    ),
    "azure": Provider(
        key_variables=("AZURE_OPENAI_API_KEY",),
        price_list="azure",
        url_variable="AZURE_OPENAI_ENDPOINT",
    ),
    "aws": Provider(price_list="aws"),
    "ollama": Provider(
        "http://localhost:11434",
        protocol="ollama",
        url_variable="OLLAMA_HOST",
        other_origins=("http://127.0.0.1:11434",),
        is_local=True,
    ),
    "lmstudio": Provider("http://localhost:1234/v1", is_local=True),
    "vllm": Provider("http://localhost:8000/v1", is_local=True),
    "llamacpp": Provider("http://localhost:8080/v1", is_local=True),
    "local": Provider(is_local=True),
}
ALIASES = {
    "google": "gemini",
    "dashscope": "qwen",
    "moonshot": "kimi",
    "zai": "glm",
    "zhipu": "glm",
    "bedrock": "aws",
}


def provider_named(name: str) -> str:
    """The key in `PROVIDERS`, or "" if there is none."""
    name = ALIASES.get(name.lower(), name.lower())
    return name if name in PROVIDERS else ""

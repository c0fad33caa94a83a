from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """A table of config.toml. An unknown key is an error, since it is usually a typo."""

    model_config = ConfigDict(extra="forbid", defer_build=True, hide_input_in_errors=True)

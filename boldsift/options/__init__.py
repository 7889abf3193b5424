"""Config-file tables."""

from pydantic import BaseModel, ConfigDict


class Options(BaseModel):
    """A frozen table of options that refuses unknown names."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=False
    )

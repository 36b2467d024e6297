"""The models that the stand-in serves: what each refuses and what it charges."""

from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Model:
    """Prices are USD per million tokens. A cache read costs a tenth of the input price unless it is given."""

    input: float
    output: float
    cache_read: float | None = None
    cache_minimum: int = 512
    thinking: tuple[str, ...] = ("adaptive",)
    thinks_unasked: bool = True
    forced_choice: bool = False
    prefill: bool = False
    effort: bool = True
    xhigh_effort: bool = True
    long_prompt_factor: int = 1

    def cost(self, usage: Json) -> float:
        read = self.input / 10 if self.cache_read is None else self.cache_read
        long_writes = usage["cache_creation"]["ephemeral_1h_input_tokens"]
        short_writes = usage["cache_creation_input_tokens"] - long_writes
        weighted = usage["input_tokens"] + 1.25 * short_writes + 2 * long_writes
        return self._usd(usage, weighted * self.input + usage["cache_read_input_tokens"] * read)

    def list_price(self, usage: Json) -> float:
        return self._usd(usage, prompt_tokens(usage) * self.input)

    def _usd(self, usage: Json, for_input: float) -> float:
        factor = self.long_prompt_factor if prompt_tokens(usage) > 100_000 else 1
        return factor * (for_input + int(usage["output_tokens"]) * self.output) / 1e6


def prompt_tokens(usage: Json) -> int:
    return int(usage["input_tokens"] + usage["cache_creation_input_tokens"] + usage["cache_read_input_tokens"])


# Stands for any model behind a verbatim reply, so it refuses nothing that some model accepts.
ANY_MODEL = Model(0, 0, thinking=("adaptive", "between_tools", "enabled", "disabled"), forced_choice=True, prefill=True)

_HAIKU_4_5 = Model(
    1, 5, 0.10, 4096, ("enabled", "disabled"), thinks_unasked=False, forced_choice=True, prefill=True, effort=False
)

MODELS = {
    "claude-sonnet-5-6": Model(2, 10, 0.10),
    "claude-sonnet-5-5": Model(2, 10, 0.10, thinking=("adaptive", "between_tools")),
    "claude-opus-5-6": Model(4, 20, 0.20),
    "claude-opus-5-5": Model(4, 20, 0.20),
    "claude-fable-5-2": Model(8, 40, 0.20),
    "claude-haiku-5-5": Model(0.10, 0.50, 0.01, forced_choice=True, long_prompt_factor=5),
    "claude-opus-4-8": Model(5, 25, 0.50, 1024, ("adaptive", "disabled"), thinks_unasked=False, forced_choice=True),
    "claude-fable-5-1": Model(10, 50, 0.25),
    "claude-opus-4-6": Model(
        5, 25, 0.50, 4096, ("adaptive", "enabled", "disabled"), False, forced_choice=True, xhigh_effort=False
    ),
    "claude-haiku-4-5": _HAIKU_4_5,
    "claude-haiku-4-5-20251001": _HAIKU_4_5,
}

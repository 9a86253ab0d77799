"""The keywords of `fit`."""

from dataclasses import dataclass

from ppl_cf.errors import InputError, require_count, require_known, require_number
from ppl_cf.limits import require_within

MOST_STARTS = 1000
LONGEST_CHAINS = {"nuts": 1500, "map": 400}  # where the user names no number of draws


@dataclass(frozen=True)
class FitOptions:
    """`draws` is for each chain; what is left as None depends on the method."""

    method: str = "map"
    seed: int = 0
    starts: int | None = None
    max_steps: int = 2000
    chains: int | None = None
    draws: int | None = None
    warmup: int = 100
    target_accept: float = 0.85
    robust: bool = True
    progress: bool | None = None

    def __post_init__(self) -> None:
        require_known(self.method, ("map", "nuts", "given"), "method")
        require_count(self.seed, "seed", least=0)
        for name in ("starts", "max_steps", "chains", "draws", "warmup"):
            if getattr(self, name) is not None:
                require_count(getattr(self, name), name)
        require_number(self.target_accept, "`target_accept`")
        if not 0 < self.target_accept < 1:
            raise InputError(f"`target_accept` lies between 0 and 1, not {self.target_accept!r}.")
        if self.starts and self.starts > MOST_STARTS:
            raise InputError(f"{self.starts:,} `starts` is past the limit of {MOST_STARTS:,}. Ask for fewer.")
        require_within("draws", self.shape[0] * self.longest_chain, "Ask for fewer `draws` or `chains`.")

    @property
    def shape(self) -> tuple[int, int]:
        chains, draws = (4, 500) if self.method == "nuts" else (2, 100)
        return self.chains or chains, self.draws or draws

    @property
    def longest_chain(self) -> int:
        """The most draws that a chain may run on to."""
        return self.draws or LONGEST_CHAINS.get(self.method, self.shape[1])

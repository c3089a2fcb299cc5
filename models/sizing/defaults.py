"""The default config for a user's settings and data."""

from tempocast.models.config import (
    CHANNELS,
    DEFAULT_LEVELS,
    HEAD_WIDTH,
    KERNEL_SIZE,
    STAGES,
    ModelConfig,
    SmoothingConfig,
)
from tempocast.models.data.calendar import Calendar
from tempocast.models.data.holidays import AUTO as AUTO_HOLIDAYS
from tempocast.models.data.holidays import NONE, region_calendar
from tempocast.models.data.seasonality import default_cycles, default_seasons
from tempocast.models.data.series import Column
from tempocast.models.data.stats import DatasetStats
from tempocast.models.encoding import MOST_CATEGORIES
from tempocast.models.errors import ModelError
from tempocast.models.settings import DATES, BackboneName, ModelSettings, Quality
from tempocast.models.sizing import budgets, foundation, memory

AUTO: tuple[BackboneName, ...] = ("tcn", "lstm", "hybrid", "gru")  # the last keeps the least, so it sets the limit
ENSEMBLE_SIZES: dict[Quality, int] = {"best": 4}
SMALL_PANEL = 24
LARGEST_WINDOW = 32 << 20  # training holds a batch of them


def plan(
    settings: ModelSettings, calendar: Calendar, columns: tuple[Column, ...] = (), stats: DatasetStats | None = None
) -> ModelConfig:
    """The config that training will use or, for `auto`, start from."""
    return candidates(settings, calendar, columns, stats)[0]


def candidates(
    settings: ModelSettings, calendar: Calendar, columns: tuple[Column, ...] = (), stats: DatasetStats | None = None
) -> list[ModelConfig]:
    """One config or, for `auto`, one for each architecture that fits the budgets."""
    configs, refusals = [], []
    for architecture in AUTO if settings.architecture == "auto" else (settings.architecture,):
        default = default_config(architecture, settings, calendar, columns, stats or DatasetStats())
        try:
            configs.append(_trainable(budgets.shrink(default, settings), settings.quality))
        except ModelError as refusal:
            refusals.append(refusal)
    if not configs:
        raise refusals[-1]
    return configs


def default_config(
    architecture: BackboneName,
    settings: ModelSettings,
    calendar: Calendar,
    columns: tuple[Column, ...],
    stats: DatasetStats,
) -> ModelConfig:
    """The defaults for this data, before any budget."""
    if settings.holidays not in (None, AUTO_HOLIDAYS, NONE):
        region_calendar(settings.holidays or "", range(0))  # refuses an unknown region
    has_convolutions, longest = "tcn" in STAGES[architecture], stats.longest
    known = tuple(dict.fromkeys(settings.known))
    seasons = default_seasons(calendar, longest) if settings.seasons is None else tuple(sorted(set(settings.seasons)))
    return ModelConfig(
        architecture=architecture,
        horizon=settings.horizon,
        calendar=calendar,
        columns=_ordered(columns, known, settings),
        known=known,
        defaults=settings.defaults,
        holidays=settings.holidays,
        events=settings.events,
        exclude=settings.exclude,
        seasons=seasons,
        cycles=default_cycles(calendar, longest),
        smoothing=SmoothingConfig.suited_to(calendar, seasons),
        kernel_size=(settings.kernel_size or KERNEL_SIZE) if has_convolutions else None,
        levels=(settings.levels or DEFAULT_LEVELS[architecture]) if has_convolutions else None,
        channels=settings.channels or CHANNELS,
        head_width=settings.head_width or HEAD_WIDTH,
        ensemble_size=ENSEMBLE_SIZES.get(settings.quality, 1),
        series_slots=stats.series if 1 < stats.series <= SMALL_PANEL else 0,
        dropout=0.1 if settings.dropout is None else settings.dropout,
        floor=settings.floor,
        cap=settings.cap,
        foundation=foundation.default_config(settings, calendar),
    )


def _trainable(config: ModelConfig, quality: Quality) -> ModelConfig:
    if (size := memory.window_bytes_in_training(config)) > LARGEST_WINDOW:
        raise ModelError(
            f"A receptive field of {config.receptive_field} steps by {config.channels} channels takes {size} bytes for "
            f"each window in training, and the limit is {LARGEST_WINDOW}. Lower `levels`, `kernel_size` or `channels`."
        )
    if quality == "instant" and not config.is_pretrained:
        raise ModelError(
            '`quality` "instant" needs a pretrained network: a tcn, lstm or hybrid of the default shape, with at most '
            'two seasons, and no budget that shrinks it. Use "fast".'
        )
    return config


def _ordered(columns: tuple[Column, ...], known: tuple[str, ...], settings: ModelSettings) -> tuple[Column, ...]:
    """The known columns, then the others, but no flag of `exclude`."""
    by_name = {column.name: column for column in columns}
    flags = [name for name in settings.exclude if not DATES.fullmatch(name)]
    for setting, names in {"known": known, "exclude": flags}.items():
        if absent := [name for name in names if name not in by_name]:
            choices = f"choose from {list(by_name)}" if by_name else "it has no covariate columns"
            raise ModelError(f"`{setting}` names {absent}, which the dataset does not have: {choices}.")
    for name, default in settings.defaults.items():
        if name not in known:
            raise ModelError(f"`defaults` names {name!r}, which is not in `known`.")
        categories = by_name[name].categories
        if default != "last" and isinstance(default, str) == (categories is None):
            raise ModelError(f'The default of {name!r} must be "last" or {"text" if categories else "a number"}.')
    names = [*known, *(name for name in by_name if name not in known and name not in flags)]
    return tuple(Column(name, (each := by_name[name].categories) and each[:MOST_CATEGORIES]) for name in names)

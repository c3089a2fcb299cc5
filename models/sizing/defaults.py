"""The default config for a user's settings and data."""

from tempocast.models.config import STAGES, ModelConfig, SmoothingConfig
from tempocast.models.data.calendar import Calendar
from tempocast.models.data.events import holidays_of
from tempocast.models.data.seasonality import default_cycles, default_seasons
from tempocast.models.data.series import Column
from tempocast.models.data.stats import DatasetStats
from tempocast.models.encoding import MOST_CATEGORIES
from tempocast.models.errors import ModelError
from tempocast.models.settings import DATES, BackboneName, ModelSettings, Quality
from tempocast.models.sizing import budgets, memory

AUTO: tuple[BackboneName, ...] = ("tcn", "lstm", "hybrid", "gru")  # the last keeps the least, so it sets the limit
ENSEMBLE_SIZES: dict[Quality, int] = {"best": 4}
LARGEST_STATE = 2 << 20  # training holds a batch of receptive fields, and their gradients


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
            configs.append(_trainable(budgets.shrink(default, settings)))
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
    if settings.holidays:
        holidays_of(settings.holidays, range(0))  # refuses an unknown region
    stages, longest = STAGES[architecture], stats.longest
    known = tuple(dict.fromkeys(settings.known))
    seasons = default_seasons(calendar, longest) if settings.seasons is None else tuple(sorted(set(settings.seasons)))
    # Four levels for a TCN alone and two beside a recurrent layer, but none that would reach beyond the history.
    levels = max(min(4 if len(stages) == 1 else 2, (longest // ((settings.kernel_size or 2) - 1)).bit_length() - 2), 2)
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
        smoothing=SmoothingConfig.for_seasons(seasons),
        kernel_size=(settings.kernel_size or 2) if "tcn" in stages else None,
        levels=(settings.levels or levels) if "tcn" in stages else None,
        channels=settings.channels or 32,
        head_width=settings.head_width or 64,
        ensemble_size=ENSEMBLE_SIZES.get(settings.quality, 1),
        dropout=0.1 if settings.dropout is None else settings.dropout,
        floor=settings.floor,
        cap=settings.cap,
    )


def _trainable(config: ModelConfig) -> ModelConfig:
    size = memory.state_dtype(config)["convolution"].itemsize // config.ensemble_size
    if size > LARGEST_STATE:
        raise ModelError(
            f"A receptive field of {config.receptive_field} steps by {config.channels} channels keeps {size} "
            f"bytes for each series, and the limit is {LARGEST_STATE}. Lower `levels`, `kernel_size` or `channels`."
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

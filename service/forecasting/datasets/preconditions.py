"""A dataset's ETag, and the `If-Match` condition that keeps a stale write from overwriting a newer one."""

from pydantic import BaseModel, ConfigDict, Field

from tempocast.service.errors import PreconditionFailedError
from tempocast.service.store.rows import DatasetRow

DRY_RUN = "Say what would change, and store nothing."


class Conditional(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    if_match: str | None = Field(None, description="Write only if the dataset still has this ETag. Also a header.")


def etag(dataset: DatasetRow) -> str:
    """Ids and revisions are never reused. The time of creation tells apart datasets of different databases."""
    return f'"{dataset.id}-{int(dataset.created_at * 1000):x}-{dataset.revision}"'


def check(name: str, dataset: DatasetRow | None, if_match: str | None) -> None:
    if if_match is None:
        return
    if dataset is None:
        raise PreconditionFailedError(f"There is no dataset {name!r}, so If-Match cannot hold. Leave it out.")
    # A proxy that compresses answers marks their ETags as weak, and a shell takes the quotes off.
    given = {tag.strip().removeprefix("W/").strip('"') for tag in if_match.split(",")}
    if if_match.strip() != "*" and etag(dataset).strip('"') not in given:
        raise PreconditionFailedError(
            f"Dataset {name!r} has changed since it had the ETag in If-Match. Read it or make a dry run again, and "
            "send the new ETag if the write is still right.",
            etag=etag(dataset),
        )

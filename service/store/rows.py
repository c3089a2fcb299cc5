"""The rows that queries give."""

from tempocast.service.store.database import Record

DatasetRow = Record
JobRow = Record
ModelRow = Record
VersionRow = Record

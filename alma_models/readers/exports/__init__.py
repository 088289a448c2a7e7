"""The exports of annotation tools.

Each module has a `TITLE`, `recognises(table)` and `convert(sheets, request, log)`. They work on
tables, so an export reads the same from JSON, CSV, a workbook, Parquet or a DataFrame.
"""

from alma_models.readers.exports import (
    argilla,
    doccano,
    label_studio,
    mturk,
    prodigy,
    toloka,
    zooniverse,
)

EXPORTS = {
    "mturk": mturk,
    "toloka": toloka,
    "zooniverse": zooniverse,
    "prodigy": prodigy,
    "argilla": argilla,
    "label_studio": label_studio,
    "doccano": doccano,
}

"""Results in the column formats that taggers and coreference scorers read."""

from typing import Any

from alma_models.data.base import Data
from alma_models.errors import AlmaError
from alma_models.files import StrPath, replacing
from alma_models.kinds.base import Tokens
from alma_models.kinds.registry import KINDS


def write_conll(
    result: Any,
    path: StrPath,
    data: Data | None = None,
    *,
    scheme: str | None = None,
    tokens: Tokens | None = None,
) -> None:
    """Write the consensus on sequences as CoNLL columns, or that on mentions as CoNLL-2012.

    Parameters
    ----------
    result : Fit or Consensus
        It must be of sequences or of mentions.
    path : path
        An existing file is replaced only by a whole one.
    data : Mentions, optional
        These say where the mentions are. For a fit, the default is what was fitted.
    scheme : {"BIO", "IOB1", "BILOU", "BIOES", "IO"}, optional
        Sequences are written in this scheme, or else in the one in which they were read.
    tokens : list of sentences, or a mapping of them by document, optional
        This is the text of the mentions. Without it, each token is written as a dash.

    Returns
    -------
    None
        The columns are in the file.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import alma_models as alma
    >>> import pandas as pd
    >>> table = pd.DataFrame({"sequence": 0, "position": [0, 1], "token": ["in", "Oslo"]})
    >>> data = alma.read(table.assign(ann=["O", "B-LOC"], bob=["O", "B-LOC"]))
    >>> path = pathlib.Path(tempfile.mkdtemp(), "labels.conll")
    >>> alma.write_conll(alma.aggregate(data, "majority"), path)
    >>> print(path.read_text().strip())
    in O
    Oslo B-LOC
    """
    texts = (kind.as_conll(result, data, scheme, tokens) for kind in KINDS.values())
    if (text := next((text for text in texts if text is not None), None)) is None:
        raise AlmaError("write_conll needs a fit or a consensus of sequences, or of mentions.")
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")

"""Raw messages, edited inside their MIME parts."""

from typing import Any

import numpy as np
from scipy import sparse

from stockade.mail.editing.message import RawMail
from stockade.samples.containers import take_rows
from stockade.threat.containers.base import Container, Rewordings, Texts
from stockade.threat.edits import Edits
from stockade.threat.text.rewording import Piece, Rewording


class MailList(Container):
    """Raw messages. The one text column is what they decode to; edits go into their MIME parts."""

    def __init__(self, raw: list[RawMail]) -> None:
        texts = [mail.text for mail in raw]
        super().__init__(raw, sparse.csr_array((len(raw), 1)), np.zeros(1, bool), {0: texts})

    def rebuild(self, edits: Edits, texts: Texts) -> Any:
        """A text that is not the row's own has no place in its parts, and stands alone."""
        mails = take_rows(self.raw, edits.rows)
        pairs = zip(mails, texts[0], strict=True)
        return [mail if text == mail.text else text.encode() for mail, text in pairs]

    def reworded(self, edits: Edits, rewordings: Rewordings) -> Any:
        mails = take_rows(self.raw, edits.rows)
        for candidate, by_column in rewordings.items():
            rewording = by_column[0]
            respell = None if rewording.only_appends else rewording.respellings
            template = mails[candidate].template
            mails[candidate] = template.written(respell, rewording.insertions())
        return mails

    def pieces(self, row: int, column: int, rewording: Rewording) -> list[Piece]:
        # The subject is a header, and so is never edited.
        subject, gap, body = self.texts[column][row].partition("\n\n")
        (_, opening), *rest = rewording.pieces(body)
        return [("kept", subject + gap + opening), *rest]

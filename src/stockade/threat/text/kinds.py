"""The list of text edits. The kind of an edit is its place in this list."""

from stockade.threat.text.add import Add
from stockade.threat.text.base import TextEdit
from stockade.threat.text.disguise import Disguise

TEXT_EDITS: list[type[TextEdit]] = [Add, Disguise]

ADD, DISGUISE = TEXT_EDITS.index(Add), TEXT_EDITS.index(Disguise)


def text_edit_names() -> list[str]:
    return [edit.name for edit in TEXT_EDITS]


def appending_kinds() -> list[int]:
    """The kinds of edit that need no word in the text, and may be repeated."""
    return [kind for kind, edit in enumerate(TEXT_EDITS) if edit.appends]

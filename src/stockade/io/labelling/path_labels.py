"""Labels from the names of folders and files, such as `easy_ham_2/` or `spam.mbox`."""

import re
from collections import defaultdict
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from stockade._util.formatting import word_set
from stockade.io.options import Malicious
from stockade.samples.labels import AllBut, meaning

Names = tuple[str, ...]

_CLASSES = word_set(
    "spam junk phishing phish scam fraud malicious malware ham legit legitimate benign goodware"
)
# Everyday words, which name a class only when they stand alone: `clean/`, not `sales_clean.csv`.
_LONE_CLASSES = word_set("good bad clean normal genuine")
_FILLER = word_set(
    "easy hard train training test testing old new all my inbox e mail mails email emails msg "
    "message messages folder files samples set part mbox mbx sbd eml txt csv tsv xlsx json jsonl "
    "parquet arff zip tar tgz gz bz xz"
)
_NEGATED = re.compile(rf"(?<![a-z])no[nt]?[\W_]*({'|'.join(sorted(_CLASSES))})(?![a-z])")
_DIGITS = re.compile(r"\d+")
_WORD = re.compile(r"[^\W\d_]+")


class _Hint(NamedTuple):
    label: str
    # Whether the name says nothing else, as `spam_2` does and `Re: is this spam` does not.
    is_plain: bool


def labels_by_name(paths: Sequence[Names], malicious: Malicious = None) -> list[str | None]:
    """For each path, the class that its nearest telling name gives, or None.

    If `malicious` is no word that we know, it names the malicious folders or files.
    """
    is_other_word = isinstance(malicious, str) and (
        meaning(malicious) is None or _is_pattern(malicious)
    )
    if malicious is not None and (is_other_word or isinstance(malicious, AllBut)):
        return labels_by_given_name(paths, malicious)
    folders = _folder_labels({path[:-1] for path in paths})
    labels = []
    for path in paths:
        hint, outer = _hint(path[-1]), folders[path[:-1]]
        labels.append(hint.label if hint and (hint.is_plain or outer is None) else outer)
    return labels


def labels_by_given_name(paths: Sequence[Names], malicious: str | AllBut) -> list[str | None]:
    """What is in a folder or file called `malicious` has that label, and all else is "other".

    It may be a pattern, such as `junk*`. The folders that lead to every file match no pattern.
    Where the benign ones are named instead, the labels are "benign" and "malicious".
    """
    if isinstance(malicious, AllBut):
        by_name = zip(*(are_named(paths, it) for it in malicious.benign), strict=True)
        return ["benign" if any(it) else "malicious" for it in by_name]
    return [malicious if it else "other" for it in are_named(paths, malicious)]


def are_named(paths: Sequence[Names], name: str) -> list[bool]:
    """Whether each path has a folder or file with this name or pattern."""
    wanted = name.strip("/ ").casefold()
    shared = _shared_depth({path[:-1] for path in paths}) if _is_pattern(wanted) else 0
    return [_is_named(path[shared:], wanted) for path in paths]


def telling_folder(folders: Sequence[str], malicious: Malicious) -> Names:
    """Of the folders that one message is in, the one that best tells its class, if any does."""
    if not folders:
        return ()
    hints = {it: hint for it in folders if (hint := _hint(it.split("/")[-1])) and hint.is_plain}
    wanted = malicious.benign if isinstance(malicious, AllBut) else filter(None, [malicious])
    telling = (
        [
            it
            for name in wanted
            for it in folders
            if _is_named((it, *it.split("/")), name.casefold())
        ]
        or [it for it, hint in hints.items() if is_malicious_name(hint.label)]
        or [*hints]
        or [it for it in folders if is_inbox((it,)) and "Trash" not in folders]
    )
    return tuple(telling[0].split("/")) if telling else ()


def is_inbox(path: Names) -> bool:
    """Whether this is in a folder or mbox called inbox, or at the top of a Maildir."""
    if len(path) > 3 and path[-2] in ("cur", "new") and not path[-3].startswith("."):
        return True
    # Apple Mail keeps a mailbox's messages several folders below it.
    mailboxes = [it for it in path[:-1] if it.endswith(".mbox") and path[-1].endswith(".emlx")]
    names = mailboxes[-1:] or path[-3:]
    return any(name.casefold().strip(".").removesuffix(".mbox") == "inbox" for name in names)


def is_malicious_name(label: str) -> bool:
    """Whether a label from `labels_by_name` is the malicious one."""
    return label != "other" and (meaning(label) is not False or _is_pattern(label))


def _is_pattern(name: str) -> bool:
    return any(mark in name for mark in "*?[")


def _is_named(path: Names, wanted: str) -> bool:
    """Maildir++ puts a point before a folder's name, and before each level of it."""
    names = [name.casefold() for name in path]
    names += [level for name in names if name.startswith(".") for level in name.split(".")]
    names += [name.partition(".")[0] for name in names]
    # Brackets are a set of letters, or else part of a name such as `[Gmail].Spam`.
    patterns = {wanted, wanted.replace("[", "[[]")} if _is_pattern(wanted) else ()
    return wanted in names or any(fnmatchcase(it, pattern) for it in names for pattern in patterns)


def _folder_labels(folders: set[Names]) -> dict[Names, str | None]:
    classes_under: defaultdict[Names, set[bool]] = defaultdict(set)
    for folder in folders:
        for depth, name in enumerate(folder):
            if hint := _hint(name):
                for outer in range(depth + 1):
                    classes_under[folder[:outer]].add(is_malicious_name(hint.label))
    shared = _shared_depth(folders)

    def label(folder: Names) -> str | None:
        for depth in range(len(folder), shared, -1):
            # A folder that holds both classes is a collection, whatever it is called.
            if (hint := _hint(folder[depth - 1])) and len(classes_under[folder[:depth]]) < 2:
                return hint.label
        return None

    return {folder: label(folder) for folder in folders}


def _shared_depth(folders: set[Names]) -> int:
    """How many names lead to every file. They cannot tell one class from another."""
    first, last = min(folders, default=()), max(folders, default=())
    return next((depth for depth, name in enumerate(first) if name != last[depth]), len(first))


def _hint(name: str) -> _Hint | None:
    # Numbers say nothing, and without them the thousands of names in a corpus are a few.
    return _hint_in(_DIGITS.sub(" ", name))


@lru_cache(maxsize=1024)
def _hint_in(name: str) -> _Hint | None:
    words = _WORD.findall(_NEGATED.sub(r" non\1 ", name.casefold()))
    words = [word for word in words if word not in _FILLER]
    if len(words) == 1 and words[0] in _LONE_CLASSES:
        return _Hint(words[0], is_plain=True)
    classes = [word for word in words if word.removeprefix("non") in _CLASSES]
    if len({meaning(word) for word in classes}) != 1 or "anti" in words:
        return None
    # In the middle of a name, as in `enron-spam-preprocessed`, a class is only the topic.
    if words[0] not in classes and words[-1] not in classes:
        return None
    return _Hint(classes[0], is_plain=classes == words)
